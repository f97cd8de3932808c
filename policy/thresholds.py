"""A policy is a calibration and the thresholds asked of it. The floors hold whatever was asked."""

from statistics import NormalDist

from doorward.policy.calibration import Calibration
from doorward.policy.decision import Thresholds
from doorward.policy.model import Model

STRANGER_CHANCE = 0.001  # an attempt
TRIES = 3
IMPOSTORS = NormalDist(0.12, 0.095)


class Policy(Model):
    version: int
    calibration: Calibration
    thresholds: Thresholds

    def in_force(self, people: int) -> Thresholds:
        """`people` is how many a face is searched among: 1 for card plus face."""
        asked, floor = self.thresholds, floors(people)
        return Thresholds(
            relief=max(asked.relief, floor.relief),
            spoof=max(asked.spoof, floor.spoof),
            match=max(asked.match, floor.match),
            shape=asked.shape,
        )


def floors(people: int) -> Thresholds:
    """The loosest thresholds that a door may use."""
    return Thresholds(relief=0.42, spoof=0.3, match=IMPOSTORS.inv_cdf(1 - STRANGER_CHANCE / (TRIES * max(people, 1))))
