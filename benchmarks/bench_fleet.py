"""A fleet of 100 doors and 10,000 people, and one with a tenth of each, on a three-node cluster.

Every door is the real sync client with a store of its own, and everyone may use every door, which is the worst
case. The doors are threads of a few processes. They share this machine's cores and disk with the three servers and
the office, so the times are of all the fleet's work together. People are generated: a random template each.
The peer of a growth row is the small fleet's cost times the growth of the work.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import Figure
from doorward.daemon.door import Door
from doorward.daemon.fleet import control
from doorward.daemon.fleet.standing import OUTBOX
from doorward.daemon.handlers.registry import Context
from doorward.daemon.site import Site
from doorward.doors.requests.people import RemovePerson
from doorward.policy.decision import Scores, Verdict
from doorward.policy.reasons import Reason
from tests.support import fleet
from tests.support.running import wait_for

PROCESSES = 5
EVENTS_A_DOOR = 500


class Times(NamedTuple):
    first_sync_s: float
    removal_s: float
    event_us: float


def host(paths: list[Path], orders: Connection) -> None:
    """Runs some doors. Answers each order with the time at which it was fulfilled at all of them."""
    doors = [Door(Site(path)) for path in paths]
    with ExitStack() as stack:
        stack.enter_context(fleet.syncing(*doors))
        while order := orders.recv():
            match order:
                case "people", count:
                    wait_for(lambda n=count: all(len(d.people) == n and not d.fleet.restricted for d in doors), 1800)
                case "generation", number:
                    wait_for(lambda n=number: all(door.fleet.membership.generation >= n for door in doors), 1800)
                case "decide", count:
                    for door in doors:
                        with door.change() as change:
                            for _ in range(count):
                                change.log(door.decision(Verdict(Reason.UNKNOWN, Scores(match=0.1)), None, "recording"))
                    wait_for(lambda: all(door.store.log.cursor(OUTBOX) == door.seq for door in doors), 1800)
            orders.send(time.monotonic())


def measure(folder: Path, doors: int, people: int) -> Times:
    office = fleet.new_office(folder / "office", nodes=3)
    with office.books.change() as change:
        for seed in range(people):
            change.put_person(fleet.person(seed))
    with fleet.Servers(folder / "office"), ExitStack() as stack:
        paths = [fleet.new_door(office, folder / f"door-{number}").site.path for number in range(doors)]
        pipes = []
        for share in range(PROCESSES):
            ours, theirs = multiprocessing.Pipe()
            process = multiprocessing.get_context("spawn").Process(target=host, args=(paths[share::PROCESSES], theirs))
            process.start()
            stack.callback(process.kill)
            pipes.append(ours)

        def timed(order: tuple[str, int], act: object = None) -> float:
            start_s = time.monotonic()
            for pipe in pipes:
                pipe.send(order)
            if callable(act):
                act()
            return max(pipe.recv() for pipe in pipes) - start_s

        def remove(seed: int) -> None:
            Context(office.books).call(RemovePerson(person=f"Person {seed}"))
            control.send(office)

        timed(("generation", 0))
        first_sync_s = timed(("generation", 1), lambda: control.send(office))
        removals_s = []
        for seed in range(3):
            time.sleep(2)
            removals_s.append(timed(("people", people - seed - 1), lambda seed=seed: remove(seed)))
        timed(("decide", 0))
        control.sync(office)
        start_s = time.monotonic()
        timed(("decide", EVENTS_A_DOOR))
        gathered = control.sync(office)
        event_us = (time.monotonic() - start_s) / gathered * 1e6
        assert gathered >= doors * EVENTS_A_DOOR
    return Times(first_sync_s, sorted(removals_s)[1], event_us)


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        small = measure(Path(folder, "small"), 10, 1000)
        yield Figure("fleet: removal in force at 10 doors, 1,000 people", small.removal_s, 1, "s", 1)
        large = measure(Path(folder, "large"), 100, 10_000)
    yield Figure("fleet: removal in force at 100 doors, 10,000 people", large.removal_s, 10 * small.removal_s, "s", 1)
    yield Figure("fleet: first sync, 100 doors x 10,000 people", large.first_sync_s, 100 * small.first_sync_s, "s", 1)
    yield Figure(
        "fleet: an event from a door's log into the office's, 100 doors", large.event_us, small.event_us, "us", 1
    )
