"""The two published model files: where they come from, and the check that they are those very bytes."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from doorward.errors import DoorwardError


@dataclass(frozen=True)
class ModelFile:
    repository: str
    name: str
    size: int
    sha256: str

    def find(self, folder: Path | None) -> Path:
        """The checked file: in the folder or, without one, from the hub."""
        path = folder / self.name if folder else self._download()
        if not path.is_file():
            raise DoorwardError(f"{path} is missing. Copy it there from {self.repository} on the Hugging Face hub.")
        if not self._matches(path):
            raise DoorwardError(f"{path} is not the published model: its SHA-256 should be {self.sha256}.")
        return path

    def _matches(self, path: Path) -> bool:
        if path.stat().st_size != self.size:
            return False
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256

    def _download(self) -> Path:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(self.repository, self.name))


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
