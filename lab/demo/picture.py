"""What the demo's door saw and decided: a column for each visit, with colour above depth."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from doorward.lab import plots
from doorward.lab.demo.visits import Visit
from doorward.sensor.frame import Box

VIEW = Box(180, 60, 460, 340)
SHOWN_MM = 160  # of depth, from the nearest point


def save(visits: list[Visit], path: Path) -> None:
    with plots.figure(path, columns=len(visits), rows=2, width=4) as panels:
        panels[0].figure.suptitle("doorward demo: simulated input, real decisions", fontsize="x-large")
        for visit, above, below in zip(visits, panels, panels[len(visits) :], strict=False):
            _draw_color(above, visit)
            _draw_depth(below, visit)
        for panel in panels:
            panel.set(xticks=[], yticks=[])


def _draw_color(panel: Axes, visit: Visit) -> None:
    ink = "darkgreen" if visit.decision.outcome == "grant" else "firebrick"
    panel.imshow(visit.frame.color(VIEW)[..., ::-1])
    panel.set_title(f"{visit.visitor.label}\n{visit.outcome}", color=ink, fontweight="bold")
    if visit.step.sighting:
        left, top, right, bottom = visit.step.sighting.box
        corner = left - VIEW.left, top - VIEW.top
        panel.add_patch(Rectangle(corner, right - left, bottom - top, fill=False, edgecolor=ink, linewidth=2))


def _draw_depth(panel: Axes, visit: Visit) -> None:
    depth_mm = visit.frame.depth(VIEW)
    nearest_mm = float(np.min(depth_mm))
    panel.imshow(depth_mm, cmap="magma_r", vmin=nearest_mm, vmax=nearest_mm + SHOWN_MM)
    panel.set(title="Depth: nearer is brighter", xlabel="\n".join(visit.scores))
