"""The paper's study: every matcher, in the standard scenario of each sensor and across sensors."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from doorward.errors import DoorwardError
from doorward.lab.interop import matchers, protocol
from doorward.lab.interop.protocol import CROSS, Scan, Trials
from doorward.lab.interop.scans import BadScan, Reader
from doorward.policy import rates
from doorward.vision.shape.face import Face
from doorward.vision.shape.surface import Array

Job = TypeVar("Job")
Result = TypeVar("Result")

Progress = Callable[[str, int, int], None]
"""Is told the stage, and how many of its jobs are done, of how many."""

_QUEUED = 256  # jobs at a time, so that a large study's queue stays small and Ctrl-C is prompt


class Scores(NamedTuple):
    impostor: Array
    genuine: Array

    @property
    def eer(self) -> float | None:
        """None without trials of both kinds."""
        return rates.eer(*self) if len(self.impostor) and len(self.genuine) else None


@dataclass(frozen=True)
class Study:
    scores: dict[str, dict[str, Scores]]
    """By matcher, then by scenario."""
    enrolling: str | None
    """None where there is only one sensor."""
    scans: int
    failures: list[str]

    def summary(self) -> dict[str, dict[str, dict[str, float | None]]]:
        return {
            matcher: {
                name: {"eer": scores.eer, "genuine": len(scores.genuine), "impostor": len(scores.impostor)}
                for name, scores in scenarios.items()
            }
            for matcher, scenarios in self.scores.items()
        }


def silent(stage: str, done: int, total: int) -> None:
    """Progress that goes nowhere."""


def run(folder: Path, reader: Reader, enrol_sensor: str | None = None, progress: Progress = silent) -> Study:
    scans = protocol.find(folder)
    sensors = protocol.sensors(scans)
    enrolling = protocol.enrolling_sensor(sensors, enrol_sensor)

    def acquire(scan: Scan) -> Face | str:
        try:
            return reader.face(scan.path)
        except BadScan as error:
            return str(error)

    acquired = dict(zip(scans, in_parallel("Reading scans", acquire, scans, progress), strict=True))
    faces = {scan: face for scan, face in acquired.items() if isinstance(face, Face)}
    failures = [failure for failure in acquired.values() if isinstance(failure, str)]
    if not faces:
        raise DoorwardError("\n".join([f"none of the {len(scans)} scans could be used:", *failures]))
    scenarios = {sensor: protocol.standard(list(faces), sensor) for sensor in sensors}
    if len(sensors) > 1:
        scenarios[CROSS] = protocol.interoperability(list(faces), enrolling)
    return Study(score(faces, scenarios, progress), enrolling if CROSS in scenarios else None, len(scans), failures)


def score(
    faces: Mapping[Scan, Face], scenarios: Mapping[str, Trials], progress: Progress = silent
) -> dict[str, dict[str, Scores]]:
    prepared = matchers.prepare(faces)

    def compare(pair: tuple[Scan, Scan]) -> Iterable[float]:
        return matchers.scores(prepared[pair[0]], prepared[pair[1]])

    results: dict[str, dict[str, Scores]] = {matcher: {} for matcher in matchers.MATCHERS}
    for name, (genuine, impostor) in scenarios.items():
        rows = in_parallel(f"Comparing: {name}", compare, genuine + impostor, progress)
        table = np.fromiter(rows, (float, len(results)))
        for matcher, column in zip(results, table.T, strict=True):
            results[matcher][name] = Scores(column[len(genuine) :], column[: len(genuine)])
    return results


def in_parallel(stage: str, work: Callable[[Job], Result], jobs: Sequence[Job], progress: Progress) -> Iterator[Result]:
    """Threads are enough: most of the time goes in tree searches, which release the interpreter's lock."""
    with threadpool_limits(1), ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 4)) as pool:
        for start in range(0, len(jobs), _QUEUED):
            for done, result in enumerate(pool.map(work, jobs[start : start + _QUEUED]), start + 1):
                progress(stage, done, len(jobs))
                yield result
