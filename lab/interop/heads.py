"""A morphable head model. `python -m doorward.lab.interop.heads FOLDER` prints vision/shape/mean_face.txt from it."""

import sys
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from doorward.errors import DoorwardError
from doorward.vision.shape import cloud, mean_face
from doorward.vision.shape.surface import Array, Grid, Surface

ARRAYS = ("neutral_mm", "identity_mm", "expression_mm", "triangles", "landmarks68")
NOSE_TIP = 30  # among the 68 landmarks


@dataclass(frozen=True)
class HeadModel:
    """Vertices are (n, 3), and the two bases (modes, n, 3). The neutral head's nose tip is at the origin."""

    neutral: Array
    identity: Array
    expression: Array
    triangles: Array

    @classmethod
    def load(cls, folder: Path) -> "HeadModel":
        found = [folder] if folder.is_file() else sorted(folder.glob("*.npz"))
        if len(found) != 1:
            raise DoorwardError(f"{folder} must hold one head model (.npz), and holds {len(found)}")
        try:
            with np.load(found[0]) as file:
                neutral, identity, expression, triangles, landmarks = (file[name] for name in ARRAYS)
            bases_fit = identity.shape[1:] == expression.shape[1:] == neutral.shape
            if not bases_fit or neutral[triangles].shape[1:] != (3, 3):
                raise ValueError("their shapes do not agree")
            neutral = neutral - neutral[landmarks[NOSE_TIP]]
        except (KeyError, ValueError, IndexError, EOFError, BadZipFile) as error:
            raise DoorwardError(
                f"{found[0]} is not a head model with the arrays {', '.join(ARRAYS)}: {error}"
            ) from None
        return cls(neutral.astype(np.float32), identity.astype(np.float32), expression.astype(np.float32), triangles)

    def head(self, identity: Array, expression: Array | None = None) -> Array:
        vertices: Array = self.neutral + np.tensordot(identity.astype(np.float32), self.identity, 1)
        if expression is not None:
            vertices += np.tensordot(expression.astype(np.float32), self.expression, 1)
        return vertices


def mean_face_table(model: HeadModel) -> Array:
    grid = Grid(-100.0, -120.0, 1.0, 201, 241)
    surface = Surface.of(cloud.from_mesh(model.neutral[model.triangles], 0.3), grid, 1.5)
    table: Array = surface.z.ravel()[grid.cells(*mean_face.STORED.centres())]
    return np.where(table > -135, table, np.nan)  # farther back are the shoulders


if __name__ == "__main__":
    HEADER = (
        "Heights in mm of the neutral head of ICT-FaceKit (USC Institute for Creative Technologies, MIT licence).\n"
        "Rows go up from the chin, and columns out from the midline. Made by doorward.lab.interop.heads."
    )
    np.savetxt(sys.stdout, mean_face_table(HeadModel.load(Path(sys.argv[1]))), "%5.1f", header=HEADER)
