"""Features on disk, a file for each video, valid while the video, its calibration and the program are unchanged."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

import doorward
from doorward.lab.mask.clips import Clip
from doorward.lab.mask.features import Features, extract
from doorward.sensor import threedmad
from doorward.sensor.threedmad import registration
from doorward.vision import models

_SOURCES = "sensor/**/*.py", "vision/**/*.py", "daemon/engine/*.py", "lab/mask/features.py"
_models = cache(models.load)  # once in each process, and only if something has to be extracted


def features(clip: Clip, folder: Path, models_folder: Path | None) -> Features:
    file = folder / f"{_digest(str(clip.path.resolve()))}.npz"
    stamp = _stamp(clip.path)
    with suppress(OSError, ValueError, EOFError, KeyError, BadZipFile), file.open("rb") as stream:
        stored = np.load(stream)
        if stored["stamp"] == stamp:
            return Features(*(stored[name] for name in Features._fields))
    found = extract(_models(models_folder), clip)
    folder.mkdir(0o700, parents=True, exist_ok=True)  # it holds face templates
    np.savez(file, stamp=stamp, **found._asdict())  # one that is cut off fails its checksum, and is made again
    return found


def _stamp(path: Path) -> str:
    files = [path, registration.locate(path)] if threedmad.is_video(path) else sorted(path.rglob("*"))
    states = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return _digest(repr((_program(), states)))


@cache
def _program() -> str:
    """Of the source, because a researcher who changes a method keeps the version number."""
    root = Path(doorward.__file__).parent
    sources = sorted(file for pattern in _SOURCES for file in root.glob(pattern))
    return _digest(repr([file.read_bytes() for file in sources]))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]
