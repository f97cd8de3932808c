"""What every benchmark shares. A benchmark is a module `bench_*.py` whose `run()` yields Figures."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """A cost, where lower is better. The goal is met when peer / ours >= goal_ratio.

    Where the goal is a budget and not a rival, `peer` is that budget and `goal_ratio` is 1.
    """

    name: str
    ours: float
    peer: float
    unit: str
    goal_ratio: float


def side_by_side(*jobs: Callable[[], object], rounds: int = 15) -> list[float]:
    """Each job's median CPU time in milliseconds. They take turns, so that a noisy moment costs them all alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds + 1):
        for job, taken in zip(jobs, times, strict=True):
            start = time.process_time()
            job()
            taken.append((time.process_time() - start) * 1000)
    return [statistics.median(taken[1:]) for taken in times]
