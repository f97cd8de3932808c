"""Progress of a long command, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer


@contextmanager
def stages() -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each stage on a terminal; in a log, a line for each tenth of it."""
    from rich.console import Console
    from rich.progress import Progress, TaskID

    console = Console(stderr=True)
    tasks: dict[str, TaskID] = {}

    def advance(stage: str, done: int, total: int) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage, total=total)
        bars.update(tasks[stage], completed=done)
        if not console.is_terminal and 10 * done // total > 10 * (done - 1) // total:
            typer.echo(f"{stage}: {done} of {total}", err=True)

    with Progress(console=console, disable=not console.is_terminal) as bars:
        yield advance
