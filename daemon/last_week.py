"""How the last week's attempts would have ended under other thresholds."""

import heapq
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from doorward.daemon.door import Door
from doorward.daemon.store.attempts import alike
from doorward.doors.events import Decision
from doorward.doors.requests.policy import LastWeek
from doorward.policy.decision import Thresholds
from doorward.policy.tuning import second_thoughts

LISTED = 10


def last_week(door: Door, thresholds: Thresholds) -> LastWeek:
    since = datetime.now(UTC) - timedelta(days=7)
    endings: defaultdict[str, list[int]] = defaultdict(list)
    with door.store.database.transaction("DEFERRED"):  # so that no row is pruned meanwhile
        for seqs in alike(door.store.database, door.name, since, thresholds):
            one = _decision(door, seqs[0])
            endings[second_thoughts(one.reason, one.scores, one.shape_skipped, thresholds)] += seqs
        changed = [_decision(door, seq) for seq in heapq.nlargest(LISTED, endings["denied"] + endings["granted"])]
    return LastWeek(
        attempts=sum(map(len, endings.values())),
        now_denied=len(endings["denied"]),
        now_granted=len(endings["granted"]),
        undecided=len(endings["undecided"]),
        changed=tuple(map(door.named, changed)),
    )


def _decision(door: Door, seq: int) -> Decision:
    (event,) = door.store.log.after(seq - 1, limit=1)
    assert isinstance(event, Decision)
    return event
