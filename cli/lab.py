"""`doorward lab`: the papers' experiments."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from doorward.cli.options import JsonOption

app = typer.Typer()
group = typer.Typer(no_args_is_help=True, help="Run the two papers' experiments, and measure score files.")
app.add_typer(group, name="lab")


class Rule(StrEnum):
    exact = "exact"
    grid = "grid"


class Criterion(StrEnum):
    eer = "eer"
    min_hter = "min-hter"
    far = "far"
    bpcer20 = "bpcer20"


RuleOption = Annotated[Rule, typer.Option(help="exact is the door's rule; grid is the mask paper's search.")]


@group.command()
def scores(
    dev: Annotated[Path, typer.Option(help="The development scores, which set the threshold.")],
    test: Annotated[Path, typer.Option(help="The test scores.")],
    attacks: Annotated[Path | None, typer.Option(help="Scores of attacks on the test set's people.")] = None,
    eer_rule: RuleOption = Rule.exact,
    criterion: Annotated[Criterion, typer.Option(help="What sets the threshold.")] = Criterion.eer,
    target_far: Annotated[float, typer.Option(min=0, max=1, help="For --criterion far, as a fraction.")] = 0.01,
    groups: Annotated[
        list[str] | None, typer.Option("--group", help="Count the kinds that match this regular expression as one.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw distributions and DET curves: .png, .svg or .pdf.")] = None,
    as_json: JsonOption = False,
) -> None:
    """EER, HTER, SFAR, APCER and BPCER from score files: Bob's two or four columns, or CSV; gzipped or not."""
    from doorward.lab.scores import files, report, show

    trials = files.read(dev), files.read(test), files.read(attacks) if attacks else None
    result = report.evaluate(*trials, eer_rule.value, criterion.value, target_far, groups or ())
    for note in result.notes:
        typer.echo(note, err=True)
    if plot:
        show.plot(result, plot)
    typer.echo(json.dumps(result.summary()) if as_json else show.text(result))
