"""A score report as text and as a figure."""

from pathlib import Path

from doorward.lab.scores.report import Count, Report

_LISTED = 12
_NAMES = {
    "dev_far": "Development FAR",
    "dev_frr": "Development FRR",
    "far": "Test FAR",
    "frr": "Test FRR (BPCER)",
    "sfar": "SFAR",
    "pooled_far": "FAR, attacks pooled",
}


def text(report: Report) -> str:
    summary = report.summary()
    rows = [
        ("Threshold", f"{report.threshold:.10g} ({report.criterion} on the development set, {report.rule} rule)"),
        ("Development EER", f"{100 * summary['dev_eer']:.2f} %"),
        ("Test EER", f"{100 * summary['test_eer']:.2f} %"),
        ("Test HTER", f"{100 * summary['hter']:.2f} %"),
        *((_NAMES[name], str(count)) for name, count in report.counts().items()),
        *_worst("APCER of", report.kinds()),
        *_worst("SFAR against", report.targets()),
    ]
    width = max(len(name) for name, _ in rows)
    lines = [f"{name:{width}}  {value}" for name, value in rows]
    lines.append("Ranges are exact 95 % bounds, if the trials are independent.")
    if report.notes:  # so that a saved table does not pass for a clean one
        lines.append("Some scores were left out or look wrong: see the notes on standard error, or in --json.")
    return "\n".join(lines)


def plot(report: Report, path: Path) -> None:
    """On the left the paper's Figure 4: development scores with the attacks over them. On the right, DET curves."""
    from doorward.lab import plots  # half a second, which a run without a plot is spared

    dev, test = report.dev, report.test
    classes = {"genuine, development": dev.genuine, "negatives, development": dev.negatives}
    curves = {"development": (dev.negatives, dev.genuine), "test": (test.negatives, test.genuine)}
    if report.attacks:
        classes["attacks, test"] = report.attacks.negatives
        curves["attacks"] = report.attacks.negatives, test.genuine
    kinds = (report.attacks or test).kinds
    if 1 < len(kinds) <= _LISTED and (report.attacks or not kinds.keys() <= test.targets.keys()):
        curves |= {f"kind {kind}": (scores, test.genuine) for kind, scores in kinds.items()}
    with plots.figure(path, columns=2) as (left, right):
        plots.distributions(left, classes, {"threshold": report.threshold}, "Scores")
        plots.det(right, curves, "DET")


def _worst(prefix: str, counts: dict[str, Count]) -> list[tuple[str, str]]:
    ranked = sorted(counts.items(), key=lambda item: -item[1].rate)
    rows = [
        (f"{prefix} {name if name.isprintable() else ascii(name):.40}", str(count)) for name, count in ranked[:_LISTED]
    ]
    if len(ranked) > _LISTED:
        rows.append((f"{prefix} the rest", f"{len(ranked) - _LISTED:,} no higher; --json lists all"))
    return rows
