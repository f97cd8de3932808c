"""The accuracy figures of docs/lab-shape.md: `python -m benchmarks.shape_accuracy real|simulated [SEED...]`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from doorward.lab.interop import simulate, study
from doorward.lab.interop.heads import HeadModel
from doorward.lab.interop.matchers import MATCHERS
from doorward.lab.interop.scans import Reader
from doorward.policy import rates
from tests.support import needs, shapes


def real() -> None:
    """Each person's front view against everyone's five other poses."""
    scores = shapes.front_against_poses(sorted(needs.shared("data/rgbd-faces").iterdir()))
    for matcher, (impostor, genuine) in scores.items():
        refused = [1 - rates.far(impostor, np.sort(genuine)[int(share * len(genuine))]) for share in (0.01, 0.03)]
        print(
            f"{matcher:<10} EER {rates.eer(impostor, genuine):.1%} of {len(genuine)} and {len(impostor)} trials;",
            f"impostors refused at 1 % and 3 % false rejections: {refused[0]:.1%}, {refused[1]:.1%}",
        )


def simulated(*seeds: int) -> None:
    """Studies of the paper's size. Seed 100 is the one that the scanners and `robust` were tuned on."""
    model = HeadModel.load(needs.shared("data/heads"))
    scenarios, eers = ("kinect", "carmine", "cross"), []
    print(f"EER in % of {MATCHERS} by {scenarios}")
    for seed in seeds or range(1, 6):
        with TemporaryDirectory() as folder:
            simulate.write(model, Path(folder), 26, 5, seed)
            result = study.run(Path(folder), Reader())
        eers.append([[100 * result.scores[matcher][name].eer for name in scenarios] for matcher in MATCHERS])
        print(
            f"seed {seed}:", np.round(eers[-1], 2).tolist(), f"failures to acquire {len(result.failures)}", flush=True
        )
    print("mean:  ", np.mean(eers, axis=0).round(2).tolist())


if __name__ == "__main__":
    {"real": real, "simulated": simulated}[sys.argv[1]](*map(int, sys.argv[2:]))
