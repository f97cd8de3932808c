"""The two published model files: where they come from, and the check that they are those very bytes."""

import hashlib
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from doorward.errors import DoorwardError


@dataclass(frozen=True)
class ModelFile:
    repository: str
    name: str
    size: int
    sha256: str

    def matches(self, path: Path) -> bool:
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256

    def checked(self, folder: Path) -> Path:
        path = folder / self.name
        if self.matches(path):
            return path
        if not path.is_file():
            cause = "is missing"
        elif path.stat().st_size != self.size:
            cause = f"is not the published model: it has {path.stat().st_size:,} bytes, not {self.size:,}"
        else:
            cause = f"is not the published model: its SHA-256 should be {self.sha256}"
        raise DoorwardError(f"{path} {cause}. Copy it there from {self.repository} on the Hugging Face hub.")

    def download(self, scratch: Path) -> Path:
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

        advice = f"Put {DETECTOR.name} and {EMBEDDER.name} in a folder, and name it with --models or DOORWARD_MODELS."
        try:
            get_hf_file_metadata(hf_hub_url(self.repository, self.name))  # fails at once; a download retries for long
            path = Path(hf_hub_download(self.repository, self.name, cache_dir=scratch)).resolve()
        except Exception as error:  # the hub's client lets through the errors of whichever transport it uses
            cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
            raise DoorwardError(
                f"cannot get {self.name} from the hub ({self.repository}): {cause}. {advice}"
            ) from error
        if not self.matches(path):
            raise DoorwardError(f"the hub's {self.name} is not the published model: its SHA-256 differs. {advice}")
        return path


DETECTOR = ModelFile(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar_int8bq.onnx",
    122_489,
    "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
)
EMBEDDER = ModelFile(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec_int8bq.onnx",
    10_667_852,
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
)
FILES = (DETECTOR, EMBEDDER)


def fetch(folder: Path, source: Path | None = None) -> None:
    """Put both files in a folder, readable by all, from another folder or else the hub. Sound ones there are kept."""
    for file in FILES:
        if file.matches(folder / file.name):
            continue
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as name:
            scratch = Path(name)
            original = file.checked(source) if source else file.download(scratch)
            copy = shutil.copyfile(original, scratch / file.name)
            copy.chmod(0o644)
            copy.replace(folder / file.name)
