"""The 3D Mask Attack Database (3DMAD): HDF5 videos named SUBJECT_SESSION_VIDEO, and one calibration for all.

Finding videos needs nothing special. Reading them (`video.Video`) needs h5py, from the extra `lab`.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from doorward.errors import DoorwardError

MASK_SESSION = 3
_NAME = re.compile(r"(\d\d)_(0[123])_(\d\d)\.(hdf5|h5)", re.IGNORECASE)


class Name(NamedTuple):
    """In the mask session, `subject` is the person portrayed."""

    subject: int
    session: int
    video: int

    def __str__(self) -> str:
        return f"{self.subject:02}_{self.session:02}_{self.video:02}"

    @property
    def is_mask(self) -> bool:
        return self.session == MASK_SESSION


def is_video(path: Path) -> bool:
    return path.suffix.lower() in {".hdf5", ".h5"} and not path.is_dir()


def videos(folder: Path) -> dict[Name, Path]:
    """The videos anywhere below `folder`, in order, since copies of the database differ in their folders."""
    found: dict[Name, Path] = {}
    for parent, _, files in os.walk(folder, followlinks=True):
        for match in filter(None, map(_NAME.fullmatch, sorted(files))):
            name, path = Name(*map(int, match.groups()[:3])), Path(parent, match.string)
            if not found.setdefault(name, path).samefile(path):
                raise DoorwardError(f"{path} and {found[name]} are both video {name}; remove one")
    return dict(sorted(found.items()))
