"""Writes the prepared graphs of a folder's models to standard output, as a zip. `fetch` fills the folder first."""

import sys
import zipfile
from pathlib import Path

from doorward.errors import DoorwardError
from doorward.vision.models.files import DETECTOR, EMBEDDER, fetch
from doorward.vision.models.graphs import sface, yunet


def main(folder: Path, download: bool) -> None:
    if download:
        fetch(folder)
    with zipfile.ZipFile(sys.stdout.buffer, "w") as archive:
        archive.writestr("detector", yunet.build(DETECTOR.checked(folder)))
        archive.writestr("embedder", sface.build(EMBEDDER.checked(folder)))


if __name__ == "__main__":
    try:
        main(Path(sys.argv[2]), download=sys.argv[1] == "fetch")
    except (DoorwardError, OSError) as error:
        sys.exit(str(error))
