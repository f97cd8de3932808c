"""PCA, then Fisher's linear discriminant between bona fide and attack features (Erdogmus and Marcel, BTAS 2013).

Along the principal axes the total scatter is diagonal. It differs from the within-class scatter by a multiple of
d d', where d is the difference of the class means, so both give the same direction and nothing has to be inverted.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from doorward.errors import DoorwardError

Floats = NDArray[np.float64]

ENERGY = 0.99


class Linear(NamedTuple):
    """Higher is more genuine. The weights have length 1, and the mean training vector scores 0."""

    weights: Floats
    bias: float

    def score(self, features: ArrayLike) -> Floats:
        """(..., features) to (...)."""
        return np.asarray(np.asarray(features, float) @ self.weights + self.bias)


def train(real: ArrayLike, attack: ArrayLike, energy: float = ENERGY, shrinkage: float = 0.0) -> Linear:
    """Learn from two (samples, features) arrays. The defaults are the paper's.

    PCA keeps the share `energy` of the variance. `shrinkage`, from 0 to 1, pulls the within-class scatter towards
    a sphere of the same trace, which few samples need.
    """
    classes = {"bona fide": np.asarray(real, float), "attack": np.asarray(attack, float)}
    for name, features in classes.items():
        if not features.size or not np.isfinite(features).all():
            raise DoorwardError(f"cannot train an LDA: the {name} features are empty or hold NaN")
    samples = np.concatenate(list(classes.values()))
    is_real = np.arange(len(samples)) < len(classes["bona fide"])
    mean = samples.mean(axis=0)
    centred = samples - mean
    if len(samples) <= samples.shape[1]:  # the smaller of two matrices that have the same eigenvalues
        scatter, mixes = leading(*np.linalg.eigh(centred @ centred.T), energy)
        axes = centred.T @ mixes / np.sqrt(scatter)
    else:
        scatter, axes = leading(*np.linalg.eigh(centred.T @ centred), energy)
    weights = axes @ fisher(scatter, contrast(is_real) @ centred @ axes, is_real, shrinkage)
    return Linear(weights, -float(mean @ weights))


def leading(values: Floats, vectors: Floats, energy: float = ENERGY) -> tuple[Floats, Floats]:
    """Of rising eigenvalues and their columns, the fewest of the largest that reach `energy` of the total."""
    falling = values[::-1]
    totals = falling.cumsum()
    rank = int(np.count_nonzero(falling > falling[0] * 1e-12))
    first = len(values) - min(rank, int(totals.searchsorted(energy * totals[-1])) + 1)
    return values[first:], vectors[:, first:]


def contrast(is_real: NDArray[np.bool_]) -> Floats:
    """The mix of samples that is the real mean less the attack mean."""
    real = np.count_nonzero(is_real)
    return np.where(is_real, 1 / real, -1 / (len(is_real) - real))


def fisher(scatter: Floats, difference: Floats, is_real: NDArray[np.bool_], shrinkage: float = 0.0) -> Floats:
    """The unit direction along the principal axes, from the total scatter and the means' difference along each."""
    if not difference @ difference > 1e-24:
        raise DoorwardError("cannot train an LDA: the bona fide and attack features have the same mean")
    real = np.count_nonzero(is_real)
    between = real * (1 - real / len(is_real)) * (difference @ difference)
    within = max(scatter.sum() - between, 1e-12 * between) / len(scatter)
    direction = difference / ((1 - shrinkage) * scatter + shrinkage * within)
    return direction / np.linalg.norm(direction)
