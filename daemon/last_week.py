"""How the last week's attempts would have ended under other thresholds."""

from collections import Counter, deque
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from doorward.daemon.door import Door
from doorward.doors.events import Decision
from doorward.doors.requests.audit import LogFilter
from doorward.doors.requests.policy import LastWeek
from doorward.policy.decision import Scores, ShapeSkipped, Thresholds
from doorward.policy.model import Model
from doorward.policy.reasons import Reason
from doorward.policy.tuning import second_thoughts

LISTED = 10


class _Attempt(Model, extra="ignore"):
    """The part of a decision that thresholds bear on, which is much quicker to read than the whole."""

    reason: Reason
    scores: Scores
    shape_skipped: ShapeSkipped | None = None


def last_week(door: Door, thresholds: Thresholds) -> LastWeek:
    counts: Counter[str] = Counter()
    changed: deque[str] = deque(maxlen=LISTED)
    for line in _decisions(door):
        attempt = _Attempt.model_validate_json(line)
        ending = second_thoughts(attempt.reason, attempt.scores, attempt.shape_skipped, thresholds)
        counts[ending] += 1
        if ending in ("denied", "granted"):
            changed.appendleft(line)
    return LastWeek(
        attempts=counts.total(),
        now_denied=counts["denied"],
        now_granted=counts["granted"],
        undecided=counts["undecided"],
        changed=tuple(door.named(Decision.model_validate_json(line)) for line in changed),
    )


def _decisions(door: Door) -> Iterator[str]:
    week = LogFilter(door=door.name, types=("decision",), since=datetime.now(UTC) - timedelta(days=7))
    lines, _, last = door.store.log.lines(week, 0)
    while last is not None:
        yield from lines.split("\n")
        lines, _, last = door.store.log.lines(week, last)
