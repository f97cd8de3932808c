"""Finds faces with YuNet. Up to 640 pixels a side, the results are those of OpenCV's FaceDetectorYN."""

import math
from functools import lru_cache
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from doorward.vision.models.face import Face
from doorward.vision.models.runtime import Network

STRIDES = (8, 16, 32)
LONGEST = 640  # YuNet was trained at this size. A larger picture costs memory, and its faces outgrow the network's view
CLOSE_UP = 256
MOST_OVERLAP = 0.3


class Detector:
    def __init__(self, graph: bytes) -> None:
        self._network = Network(graph)

    def __call__(self, bgr: NDArray[np.uint8], min_confidence: float) -> list[Face]:
        faces = self._search(bgr, LONGEST, min_confidence)
        if max(bgr.shape[:2]) <= LONGEST:
            return faces
        faces = [self._look_closer(bgr, face, min_confidence) for face in faces]
        return sorted(faces, key=lambda face: -face.confidence)

    def _look_closer(self, bgr: NDArray[np.uint8], rough: Face, min_confidence: float) -> Face:
        """Landmarks found in a shrunken picture are coarse, so each face is sought again in the original."""
        x, y, width, height = rough.box
        left, top = max(0, round(x - width / 2)), max(0, round(y - height / 2))
        crop = bgr[top : round(y + 1.5 * height), left : round(x + 1.5 * width)]
        for found in self._search(crop, CLOSE_UP, min_confidence):
            face = found.moved(1, left, top)
            if math.dist(face.marks[2], rough.marks[2]) < width / 4:
                return face
        return rough

    def _search(self, bgr: NDArray[np.uint8], longest: int, min_confidence: float) -> list[Face]:
        if not bgr.size:
            return []
        zoom = max(bgr.shape[:2]) / longest
        if zoom <= 1:
            return self._find(bgr, min_confidence)
        size = [max(1, round(side / zoom)) for side in bgr.shape[1::-1]]
        small = cast(NDArray[np.uint8], cv2.resize(bgr, size, interpolation=cv2.INTER_AREA))
        return [face.moved(zoom) for face in self._find(small, min_confidence)]

    def _find(self, bgr: NDArray[np.uint8], min_confidence: float) -> list[Face]:
        below, right = (-side % STRIDES[-1] for side in bgr.shape[:2])
        padded = cv2.copyMakeBorder(bgr, 0, below, 0, right, cv2.BORDER_CONSTANT) if below or right else bgr
        table = self._network(padded)

        odds_against = np.exp(-table[:, :2])
        confidences = ((1 + odds_against[:, 0]) * (1 + odds_against[:, 1])) ** -0.5
        likely = np.flatnonzero(confidences >= min_confidence)
        if not len(likely):
            return []
        table, confidences, cells = table[likely], confidences[likely], _cells(*padded.shape[:2])[likely]

        # Each row holds seven pairs, in cells: the box's centre, the logarithm of its size, and the landmarks.
        strides = cells[:, 2:]
        points = (table[:, 2:].reshape(-1, 7, 2) + cells[:, None, :2]) * strides[:, None]
        sizes = np.exp(table[:, 4:6]) * strides
        boxes = np.concatenate([points[:, 0] - sizes / 2, sizes], axis=1).tolist()
        kept = cv2.dnn.NMSBoxes(boxes, confidences.tolist(), 0, MOST_OVERLAP)
        return [Face(tuple(boxes[row]), points[row, 2:], float(confidences[row])) for row in kept]


@lru_cache(maxsize=32)
def _cells(height: int, width: int) -> NDArray[np.float32]:
    """The column, row and stride of each row of the network's table."""
    levels = []
    for stride in STRIDES:
        rows, columns = np.indices((height // stride, width // stride)).reshape(2, -1)
        levels.append(np.column_stack([columns, rows, np.full_like(rows, stride)]))
    return np.concatenate(levels).astype(np.float32)
