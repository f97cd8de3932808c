"""`doorward demo`."""

from pathlib import Path
from typing import Annotated

import typer

from doorward.cli.options import ModelsOption
from doorward.errors import DoorwardError

app = typer.Typer()


@app.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to save the picture.")] = Path(),
    models: ModelsOption = None,
) -> None:
    """Watch a door decide, with a simulated camera. Your own site is not touched."""
    from doorward.lab.demo import picture
    from doorward.lab.demo.door import MEMBER, simulated_door
    from doorward.lab.demo.visits import play, visitors
    from doorward.vision.models import load

    out.mkdir(parents=True, exist_ok=True)
    print("The input is simulated: a public-domain portrait and generated faces on a modelled head.")
    print("The service, its checks and the subscriber are real.", flush=True)
    visits = []
    with simulated_door(load(models)) as door:
        print(f"Calibrated the door and enrolled {MEMBER}.\n")
        for visit in play(door, visitors()):
            visits.append(visit)
            print(f"{visit.visitor.label}: {visit.outcome}. {visit.decision.reason.explanation}")
            print(f"  {'; '.join(visit.scores)}", flush=True)

    path = out / "doorward-demo.png"
    picture.save(visits, path)
    print(f"\nWhat the door saw and decided: {path}")
    if wrong := [visit.visitor.label.lower() for visit in visits if not visit.right]:
        raise DoorwardError(f"the outcome was wrong for {' and '.join(wrong)}")
