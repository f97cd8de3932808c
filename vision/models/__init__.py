"""The face detector (YuNet) and the embedder (SFace). docs/models.md says how they are prepared."""

import threading
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.vision.models.files import DETECTOR, EMBEDDER

SPACE = "sface-2021dec-int8bq/five-point-112"


@dataclass(frozen=True, eq=False)
class Face:
    box: tuple[float, float, float, float]
    marks: NDArray[np.float32]
    confidence: float


class Models:
    space = SPACE

    def __init__(self, detector: bytes, embedder: bytes) -> None:
        none = np.empty(0, np.uint8)
        self._detector = cv2.FaceDetectorYN.create("onnx", np.frombuffer(detector, np.uint8), none, (320, 320))
        self._embedder = cv2.FaceRecognizerSF.create("onnx", np.frombuffer(embedder, np.uint8), none)
        self._lock = threading.Lock()

    def detect(self, bgr: NDArray[np.uint8], min_confidence: float = 0.6) -> list[Face]:
        with self._lock:
            self._detector.setInputSize(bgr.shape[1::-1])
            self._detector.setScoreThreshold(min_confidence)
            rows = self._detector.detect(bgr)[1]
        return [
            Face(tuple(r[:4].tolist()), r[4:14].reshape(5, 2), float(r[14])) for r in (() if rows is None else rows)
        ]

    def embed(self, aligned_bgr: NDArray[np.uint8]) -> NDArray[np.float32]:
        with self._lock:
            vector = self._embedder.feature(aligned_bgr)[0]
        return vector / np.linalg.norm(vector)


def load(folder: Path | None = None) -> Models:
    from doorward.vision.models.published import float_model

    return Models(float_model(DETECTOR.find(folder)), float_model(EMBEDDER.find(folder)))
