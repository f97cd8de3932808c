"""Describes an aligned face by 128 numbers, with SFace."""

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.vision.models.runtime import Network


class Embedder:
    def __init__(self, graph: bytes) -> None:
        self._network = Network(graph)

    def __call__(self, aligned_bgr: NDArray[np.uint8]) -> NDArray[np.float32]:
        vector: NDArray[np.float32] = self._network(cv2.cvtColor(aligned_bgr, cv2.COLOR_BGR2BGRA))[0]
        vector /= np.linalg.norm(vector)
        return vector
