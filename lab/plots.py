"""The plots that every report shares: score distributions and DET curves."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from statistics import NormalDist

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from doorward.errors import DoorwardError
from doorward.policy import rates

_DET_TICKS = 0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8
_DET_STEP = 0.01  # deviations between plotted points
_FORMATS = ".png", ".svg", ".pdf"


@contextmanager
def figure(path: Path, columns: int = 1, rows: int = 1, width: float = 6.0, title: str = "") -> Iterator[list[Axes]]:
    """Panels to draw on, row by row, saved to `path` at the end. `width` is one panel's, in inches."""
    if path.suffix.lower() not in _FORMATS:
        raise DoorwardError(f"cannot write the figure {path}: its name must end in {', '.join(_FORMATS)}")
    with matplotlib.rc_context({"text.parse_math": False}):  # labels come from users' files
        sheet = Figure(figsize=(width * columns, 4.4 * rows), layout="constrained")
        if title:
            sheet.suptitle(title)
        yield list(sheet.subplots(rows, columns, squeeze=False).flat)
        path.parent.mkdir(parents=True, exist_ok=True)
        sheet.savefig(path, dpi=110)


def distributions(
    axes: Axes, scores: Mapping[str, ArrayLike], thresholds: Mapping[str, float], title: str = ""
) -> None:
    """A histogram for each class, scaled to its own size, and a line for each threshold. Empty classes are left out."""
    classes = {label: np.asarray(values, float) for label, values in scores.items() if np.size(values)}
    edges = np.histogram_bin_edges(np.concatenate([[], *classes.values()]), 60)
    for label, values in classes.items():
        shares = 100 * np.histogram(values, edges)[0] / values.size
        axes.stairs(shares, edges, fill=True, alpha=0.55, label=f"{label} ({values.size:,})")
    for (label, threshold), style in zip(thresholds.items(), cycle(["--", ":", "-."])):
        axes.axvline(threshold, color="black", linestyle=style, linewidth=1, label=f"{label} {threshold:.4g}")
    axes.set(title=title, xlabel="Score", ylabel="Share of the class (%)")
    axes.legend(fontsize="small")


def det(axes: Axes, curves: Mapping[str, tuple[ArrayLike, ArrayLike]], title: str = "") -> None:
    """A curve for each (negatives, positives), on normal-deviate scales, with its EER in the legend."""
    limits = _deviates([_DET_TICKS[0] / 2, 0.9])
    for label, (negatives, positives) in curves.items():
        _, far, frr = rates.det(negatives, positives)
        # Thin by distance along the curve, so that the sparse ends keep every point.
        along = _deviates(frr) - _deviates(far)
        kept = np.unique((along / _DET_STEP).round(), return_index=True)[1]
        x, y = _deviates(far[kept]).clip(limits[0]), _deviates(frr[kept]).clip(limits[0])
        axes.plot(x, y, label=f"{label}, EER {100 * rates.eer(negatives, positives):.2f} %")
    axes.plot(limits, limits, color="grey", linewidth=0.5)
    for axis in axes.xaxis, axes.yaxis:
        axis.set_ticks(_deviates(_DET_TICKS), [f"{100 * tick:g}" for tick in _DET_TICKS])
    view = limits[0] - 0.05, limits[1]  # a rate of zero is drawn just inside the frame
    axes.set(title=title, xlabel="False accepts (%)", ylabel="False rejects (%)", xlim=view, ylim=view)
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")


def _deviates(shares: ArrayLike) -> NDArray[np.float64]:
    values, places = np.unique(np.clip(shares, 1e-6, 1 - 1e-6), return_inverse=True)
    return np.array(list(map(NormalDist().inv_cdf, values.tolist())))[places]
