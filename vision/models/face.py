"""What the detector finds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Face:
    """In pixels. `box` is x, y, width and height, and may reach outside the image. `confidence` is from 0 to 1.

    `marks` is (5, 2): the eyes, the nose tip and the mouth's corners, each pair from the image's left.
    """

    box: tuple[float, float, float, float]
    marks: NDArray[np.float32]
    confidence: float

    def moved(self, zoom: float, left: float = 0, top: float = 0) -> "Face":
        """The same face in a picture `zoom` times as large, whose corner is then put at (left, top)."""
        x, y, width, height = (zoom * value for value in self.box)
        marks = self.marks * zoom + np.array([left, top], np.float32)
        return Face((x + left, y + top, width, height), marks, self.confidence)
