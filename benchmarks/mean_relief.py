"""Makes vision/mean_relief.txt from the neutral head of ICT-FaceKit (USC Institute for Creative Technologies, MIT).

usage: python -m benchmarks.mean_relief ict-facekit.npz > vision/mean_relief.txt
"""

import sys

import cv2
import numpy as np

HEADER = """\
An average face's depth in mm behind the eyes, every 4 mm: rows from 36 above the eyes to 96 below, columns from the
middle to 56 aside. Made by benchmarks/mean_relief.py from the neutral head of ICT-FaceKit
(USC Institute for Creative Technologies, MIT licence)."""
ORIGIN = 120  # of a canvas with a pixel for each millimetre
BEHIND_MM = 40
SMOOTHING_MM = 4  # about what a depth camera resolves


def main(path: str) -> None:
    model = np.load(path)
    points = model["neutral_mm"].astype(float)
    points = (points - points[model["landmarks68"][36:48]].mean(axis=0)) * (1, -1, -1)
    triangles = points[model["triangles"]]
    depths = triangles[:, :, 2].mean(axis=1)
    corners = ((triangles[:, :, :2] + ORIGIN) * 16).round().astype(np.int32)
    canvas = np.full((2 * ORIGIN, 2 * ORIGIN), BEHIND_MM, np.float32)
    for index in np.argsort(-depths):
        cv2.fillConvexPoly(canvas, corners[index], min(float(depths[index]), BEHIND_MM), shift=4)
    smooth = cv2.GaussianBlur(canvas, (0, 0), SMOOTHING_MM)
    np.savetxt(sys.stdout, smooth[ORIGIN - 36 : ORIGIN + 97 : 4, ORIGIN : ORIGIN + 57 : 4], "%5.1f", header=HEADER)


if __name__ == "__main__":
    main(sys.argv[1])
