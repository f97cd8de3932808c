"""The paper's Figures 4 and 5, from a study's results."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from doorward.lab import plots
from doorward.lab.mask.classifiers import CLASSIFIERS
from doorward.lab.mask.countermeasures import CHANNELS, PUBLISHED_HTER
from doorward.lab.mask.report import heading
from doorward.lab.mask.study import Results


def write(results: Results, folder: Path) -> None:
    with plots.figure(folder / "figure5.png", len(CLASSIFIERS), len(CHANNELS), title=heading(results)) as panels:
        names = [(channel, classifier) for channel in CHANNELS for classifier in CLASSIFIERS]
        for axes, (channel, classifier) in zip(panels, names, strict=True):
            axes.sharey(panels[0])
            _bars(axes, results, channel, classifier)
        panels[0].set_ylim(bottom=0)
    (folder / "figure4.png").unlink(missing_ok=True)
    if results.verifiers:
        with plots.figure(folder / "figure4.png", len(results.verifiers), title=heading(results)) as panels:
            for axes, (name, found) in zip(panels, results.verifiers.items(), strict=True):
                classes = {f"{kind}, development": found.dev[kind].scores for kind in ("genuine", "impostor")}
                classes["attack, test"] = found.test["attack"].scores
                plots.distributions(axes, classes, {"EER threshold": found.threshold}, name)


def _bars(axes: Axes, results: Results, channel: str, classifier: str) -> None:
    """Mean HTERs with their deviations. The door's rows stand in the LDA's panels."""
    shown = [
        each
        for each in results.hters
        if each.channel in (channel, "fused") and each.classifier.replace("door", "lda") == classifier
    ]
    places = np.arange(len(shown))
    for part, (label, shift) in enumerate([("development", -0.2), ("test", 0.2)]):
        percents = [100 * results.hters[each][:, part] for each in shown]
        means, deviations = [found.mean() for found in percents], [found.std() for found in percents]
        axes.bar(places + shift, means, 0.4, yerr=deviations, label=label, error_kw={"linewidth": 0.8})
    for place, each in enumerate(shown):
        if each in PUBLISHED_HTER:
            axes.plot(place, 100 * PUBLISHED_HTER[each], "k*", label="the paper, on 3DMAD")
    labels = [f"door\n{c.channel}" if c.preprocessing == "door" else f"{c.variant}\n{c.layout}" for c in shown]
    axes.set_xticks(places, labels, fontsize="small")
    axes.set(title=f"{channel}, {classifier}", ylabel="HTER (%)")
    axes.legend(fontsize="small")
