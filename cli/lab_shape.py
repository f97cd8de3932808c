"""The commands of `doorward lab` for the sensor paper."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from doorward.cli.options import JsonOption
from doorward.cli.output import print_table
from doorward.cli.progress import stages

app = typer.Typer()


class Unit(StrEnum):
    mm = "mm"
    cm = "cm"
    m = "m"


ForwardOption = Annotated[str, typer.Option(metavar="AXIS", help="The axis that the faces look along.")]
UpOption = Annotated[str, typer.Option(metavar="AXIS", help="The axis from chin to brow.")]
UnitOption = Annotated[Unit | None, typer.Option(help="By default a scan's size tells millimetres from metres.")]
PlotOption = Annotated[Path, typer.Option(help="Where the figure goes: .png, .svg or .pdf.")]


@app.command()
def interop(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Holds SENSOR/SUBJECT/SCAN.stl, .ply, .obj or .pcd.")],
    enroll_sensor: Annotated[
        str | None, typer.Option(metavar="NAME", help="By default the Kinect, or else the first sensor.")
    ] = None,
    forward: ForwardOption = "+z",
    up: UpOption = "+y",
    unit: UnitOption = None,
    plot: PlotOption = Path("interop-det.png"),
    as_json: JsonOption = False,
) -> None:
    """The sensor paper's experiments: three 3D face matchers, on each sensor and across sensors."""
    from doorward.lab.interop import report, scans, simulate, study

    with stages() as progress:
        result = study.run(folder, scans.Reader(forward, up, unit), enroll_sensor, progress)
    for failure in result.failures:
        typer.echo(f"Failure to acquire: {failure}", err=True)
    kind = "simulated scans" if (folder / simulate.MARK).exists() else "scans"
    typer.echo(f"{result.scans} {kind}; failures to acquire: {len(result.failures)}", err=as_json)
    if as_json:
        typer.echo(json.dumps(result.summary()))
    else:
        print_table(*report.error_rates(result))
        if result.enrolling:
            typer.echo(f"\nEnrolled on {result.enrolling}. FAR-I and FRR-I are at its own EER threshold.")
            print_table(*report.interoperability(result, result.enrolling))
    report.draw_det(result, plot)
    typer.echo(f"The DET curves are in {plot}", err=True)


@app.command()
def compare(
    enrolled: Annotated[Path, typer.Argument(metavar="FIRST")],
    probe: Annotated[Path, typer.Argument(metavar="SECOND")],
    forward: ForwardOption = "+z",
    up: UpOption = "+y",
    unit: UnitOption = None,
    plot: PlotOption = Path("difference.png"),
    as_json: JsonOption = False,
) -> None:
    """Compare the faces in two 3D scans, and draw where they differ."""
    from doorward.lab.interop import matchers, report, scans

    reader = scans.Reader(forward, up, unit)
    first, second = (matchers.Prepared(reader.face(path)) for path in (enrolled, probe))
    hausdorff, icp, robust = matchers.scores(first, second)
    if as_json:
        typer.echo(json.dumps({"hausdorff_mm": -hausdorff, "icp_mm": -icp, "robust": robust}))
    else:
        typer.echo(f"hausdorff  {-hausdorff:.2f} mm\nicp        {-icp:.2f} mm")
        typer.echo(f"robust     {robust:.2f} (1 is the same surface; strangers score about 0)")
    report.draw_difference(first, second, (enrolled.name, probe.name), plot)
    typer.echo(f"The picture is in {plot}", err=True)


@app.command("simulate-scans")
def simulate_scans(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder.")],
    heads: Annotated[Path, typer.Option(help="A folder with a morphable head model (.npz).")],
    subjects: Annotated[int, typer.Option(min=1, max=1000)] = 26,
    scans: Annotated[int, typer.Option(min=1, max=100, help="Of each subject, by each sensor.")] = 5,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other heads.")] = 1,
) -> None:
    """Scan simulated heads with a simulated Kinect and Carmine, for `lab interop`."""
    from doorward.lab.interop import simulate
    from doorward.lab.interop.heads import HeadModel

    with stages() as progress:
        simulate.write(HeadModel.load(heads), folder, subjects, scans, seed, progress)
    typer.echo(f"Wrote simulated scans of {subjects} subjects to {folder}")
