"""A policy is a calibration and the thresholds asked of it. The floors hold whatever was asked."""

import math

from doorward.policy.calibration import Calibration
from doorward.policy.decision import Thresholds
from doorward.policy.model import Model

STRANGER_CHANCE = 0.001  # an attempt
TRIES = 3

# Public faces show the impostor tail down to about one pair in 10,000, and this line follows the heaviest seen.
# Beyond that a Gaussian would thin ever faster; the line goes on as it is, which allows for relatives and lookalikes.
_IMPOSTOR_AT_1_IN_1000 = 0.43
_IMPOSTOR_RISE = 0.055  # for each tenfold fall in the chance

_RELIEF_FLOOR = 0.45  # between composed sheets and real faces
_SPOOF_FLOOR = 0.3  # at which up to about one composed mask in twenty passes
_SHAPE_FLOOR = 0.1  # other people's shapes score about 0


class Policy(Model):
    version: int
    calibration: Calibration
    thresholds: Thresholds

    def in_force(self, looks: int) -> Thresholds:
        """`looks` is how many templates a face is compared with: everyone's, or the card holder's."""
        asked, floor = self.thresholds, floors(looks)
        return Thresholds(
            relief=max(asked.relief, floor.relief),
            spoof=max(asked.spoof, floor.spoof),
            match=max(asked.match, floor.match),
            shape=None if asked.shape is None else max(asked.shape, _SHAPE_FLOOR),
        )


def floors(looks: int) -> Thresholds:
    """The loosest thresholds that a door may use."""
    match = impostor_score(STRANGER_CHANCE / (TRIES * max(looks, 1)))
    return Thresholds(relief=_RELIEF_FLOOR, spoof=_SPOOF_FLOOR, match=match, shape=_SHAPE_FLOOR)


def impostor_score(chance: float) -> float:
    """The score that one comparison of two people reaches with this chance, for chances of 0.001 and less."""
    return _IMPOSTOR_AT_1_IN_1000 + _IMPOSTOR_RISE * math.log10(0.001 / chance)
