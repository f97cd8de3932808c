"""Block-LBP-LDA (Erdogmus and Marcel, BTAS 2013), with one discriminant for each channel and family of attack.

A sheet looks real in colour and a mask in depth, so one discriminant over all attacks would learn neither. The
lowest of them is the spoof score. Histograms are (..., 2, 531), colour then depth.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from doorward.policy.calibration import Discriminant
from doorward.vision import lda
from doorward.vision.texture import CHANNELS

Floats = NDArray[np.float64]

_SHRINKAGE = 0.3
_MIN_SEPARATION = 2.5  # between the classes' means, in deviations
_STEEPNESS = 3.0  # the mean bona fide face scores 0.95, and the mean attack 0.05


def score(discriminants: Sequence[Discriminant], histograms: Floats) -> Floats:
    """From 0 to 1. With no discriminant nothing passes."""
    if not discriminants:
        return np.zeros(histograms.shape[:-2])
    lowest = np.min([_project(discriminant, histograms) for discriminant in discriminants], axis=0)
    return np.asarray((1 + np.tanh(lowest / 2)) / 2)


def train(bona_fide: Floats, attacks: Mapping[str, Floats]) -> list[Discriminant]:
    """From (samples, 2, 531) arrays, the attacks by family. Test each with `separates` on other samples."""
    discriminants = []
    for family, histograms in attacks.items():
        for index, channel in enumerate(CHANNELS):
            real, fake = np.sqrt(bona_fide[:, index]), np.sqrt(histograms[:, index])
            if np.allclose(real.mean(axis=0), fake.mean(axis=0)):
                continue
            weights = lda.train(real, fake, energy=1.0, shrinkage=_SHRINKAGE).weights
            high, low = float((real @ weights).mean()), float((fake @ weights).mean())
            gain = 2 * _STEEPNESS / (high - low)
            discriminants.append(
                Discriminant(channel=channel, family=family, weights=gain * weights, bias=-gain * (high + low) / 2)
            )
    return discriminants


def separates(discriminant: Discriminant, bona_fide: Floats, attacks: Floats) -> bool:
    """One that cannot tell its classes apart would only refuse real people at random."""
    real, fake = _project(discriminant, bona_fide), _project(discriminant, attacks)
    apart = real.mean() - fake.mean()
    return bool(apart > max(_STEEPNESS, _MIN_SEPARATION * np.sqrt((real.var() + fake.var()) / 2)))


def _project(discriminant: Discriminant, histograms: Floats) -> Floats:
    """The square root gives rare and common patterns the same noise, which shrinkage takes for granted."""
    features = np.sqrt(histograms[..., CHANNELS.index(discriminant.channel), :])
    return np.asarray(features @ np.array(discriminant.weights) + discriminant.bias)
