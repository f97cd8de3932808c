"""All of the paper's experiments on one database, spread over the processor's cores."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from doorward.errors import DoorwardError
from doorward.lab.mask import cache, countermeasures, recognition, splits
from doorward.lab.mask.clips import Clip, Database
from doorward.lab.mask.countermeasures import Configuration, Job
from doorward.lab.mask.features import Features
from doorward.lab.mask.recognition import TooFewTakes, Vulnerability
from doorward.policy import rates
from doorward.vision.isv import verifier
from doorward.vision.lda import Floats

Item = TypeVar("Item")
Progress = Callable[[str, int, int], None]

SPOOF_CHECKS = {countermeasures.COLOR: "color_lbp", countermeasures.DEPTH: "depth_lbp", countermeasures.FUSED: "door"}


@dataclass(frozen=True)
class Settings:
    split_count: int = 1000
    seed: int = splits.SEED
    rule: rates.Rule = "grid"
    dlbp11: bool = False
    gaussians: int = verifier.GAUSSIANS
    rank: int = verifier.RANK
    models: Path | None = None
    processes: int | None = None


@dataclass(frozen=True)
class Results:
    source: str
    clips: list[Clip]
    settings: Settings
    hters: dict[Configuration, Floats]
    """(splits, 2): development and test."""
    verifiers: dict[str, Vulnerability]
    spoof_checks: dict[str, NDArray[np.bool_]]
    """Which videos pass each check, on the fixed split."""
    notes: list[str]


def run(database: Database, cache_folder: Path, settings: Settings, progress: Progress) -> Results:
    """`progress` is told a stage's name, how much of it is done, and its size."""
    clips = database.clips
    people, attacks = [clip.person for clip in clips], np.array([clip.attack or "" for clip in clips])
    drawn, fixed = (
        splits.draw(people, attacks == "", settings.split_count, settings.seed),
        splits.fixed(people, attacks == ""),
    )
    with _pool(settings.processes) as pool:
        extracted = pool.map(partial(cache.features, folder=cache_folder, models_folder=settings.models), clips)
        features = list(_counted(extracted, "Features", len(clips), progress))
        sampled = [each.sampled for each in features]
        # The longest job goes first, and the others fill the remaining cores.
        isv = pool.submit(recognition.isv, clips, sampled, fixed, settings.rule, settings.gaussians, settings.rank)
        jobs = countermeasures.jobs(features, attacks, settings.rule, settings.dlbp11)
        hters = list(_counted(pool.map(partial(Job.hters, drawn=drawn), jobs), "Spoof checks", len(jobs), progress))
        notes = [*database.notes, *_notes(clips, features)]
        verifiers = {}
        experiments = {"ISV": isv.result, "SFace": partial(recognition.sface, clips, features, fixed)}
        for name, experiment in _counted(iter(experiments.items()), "Recognition", len(experiments), progress):
            try:
                verifiers[name] = experiment()
            except TooFewTakes as error:
                notes.append(f"{name} was not measured: {error}.")
    measured = {job.configuration: found for job, found in zip(jobs, hters, strict=True) if len(found)}
    if not measured:
        raise DoorwardError(" ".join(["Too few videos show a face to make a split.", *notes]))
    if len(measured) < len(jobs):
        notes.append("The door's rows are left out, because it found a face in too few videos.")
    passes = {SPOOF_CHECKS[job.configuration]: job.passes(fixed) for job in jobs if job.configuration in SPOOF_CHECKS}
    checks = {name: live for name, live in passes.items() if live is not None}
    return Results(database.source, clips, settings, measured, verifiers, checks, notes)


def _notes(clips: Sequence[Clip], features: Sequence[Features]) -> Iterator[str]:
    def names(affected: list[bool]) -> str:
        found = [clip.name for clip, is_affected in zip(clips, affected, strict=True) if is_affected]
        return ", ".join(found[:5]) + (f" and {len(found) - 5} more" if len(found) > 5 else "")

    if videos := names([not each.missed_eyes.any() for each in features]):
        yield f"Left out, because no frame shows a face: {videos}."
    if videos := names([each.missed_eyes.any() and not len(each.embeddings) for each in features]):
        yield f"Left out of the door's rows and of SFace's, because the door found no face: {videos}."
    for eyes, what in (
        (1, "one eye, which stays at (0, 0) as in their software"),
        (2, "both eyes, so the nearest stood in"),
    ):
        if frames := sum(int(each.missed_eyes[eyes]) for each in features):
            videos = names([each.missed_eyes[eyes] > 0 for each in features])
            yield f"In {frames:,} depth frames the authors' search missed {what}: {videos}."


def _counted(items: Iterator[Item], stage: str, total: int, progress: Progress) -> Iterator[Item]:
    progress(stage, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        progress(stage, done, total)


@contextmanager
def _pool(processes: int | None) -> Iterator[Executor]:
    """Spawned, because a fork would copy the locks of the progress bar's thread."""
    count = processes or len(os.sched_getaffinity(0))
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, and quietly
    threadpool_limits(1)
    cv2.setNumThreads(1)
