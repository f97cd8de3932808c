"""Sorting logged attempts by which thresholds they pass. SQLite does it, without Python's lock."""

import json

from doorward.daemon.store.database import Database
from doorward.daemon.store.search import select
from doorward.doors.requests.audit import LogFilter
from doorward.policy.decision import MARGIN, Thresholds

_SCORE = "json_extract(body, '$.scores.{}')".format
_UNLIMITED = -1


def alike(database: Database, where: LogFilter, thresholds: Thresholds) -> list[list[int]]:
    """The seqs of the decisions, in groups that must end alike: they agree in every comparison that `decide` makes."""
    limits = thresholds.model_dump()
    traits = [f"{_SCORE(check)} >= ?" for check in limits]  # null where a check was not run
    traits += [f"{_SCORE('match')} >= {_SCORE('runner_up')} + ?", "json_extract(body, '$.shape_skipped')", "reason"]
    rows, values = select(database, f"seq, json_array({', '.join(traits)}) AS kind", where, 0, None, False, _UNLIMITED)
    query = f"SELECT json_group_array(seq) FROM ({rows}) GROUP BY kind"
    return [json.loads(seqs) for (seqs,) in database.rows(query, [*limits.values(), MARGIN, *values])]
