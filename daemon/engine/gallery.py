"""Everyone's templates, for searching. Immutable: a change gives a new gallery."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from doorward.policy.person import DIMENSIONS, Template

BLOCK = 4096  # people; a change copies only the blocks that it touches
COARSE_FROM = 4  # blocks; with fewer, the exact search is as quick
SLACK = 0.04  # over ten times the deviation that rounding to bytes gives a score

Looks = Mapping[str, Sequence[Template]]


class Match(NamedTuple):
    person: str
    score: float


class Gallery:
    """Holds only the templates of one space; people with none there cannot be matched."""

    def __init__(self, space: str, people: Looks | None = None) -> None:
        self.space = space
        self._blocks = self._changed_blocks([], people or {})

    def __len__(self) -> int:
        return sum(len(block.people) for block in self._blocks)

    def changed(self, people: Looks) -> "Gallery":
        """With these people's templates replaced. No templates removes a person."""
        gallery = Gallery(self.space)
        gallery._blocks = self._changed_blocks(self._blocks, people)
        return gallery

    def templates(self, person: str) -> Sequence[Template]:
        return next((block.people[person] for block in self._blocks if person in block.people), ())

    def search(self, probe: NDArray[np.float32]) -> list[Match]:
        """The two closest people, best first, each by their closest look."""
        if not self._blocks or not np.isfinite(probe).all():
            return []
        if len(self._blocks) < COARSE_FROM:
            scored = [(block.owners, block.exact @ probe) for block in self._blocks]
        else:
            scored = [(block.owners[rows], block.exact[rows] @ probe) for block, rows in self._shortlist(probe)]
        matches = [match for owners, scores in scored for match in _best_two(owners, scores)]
        return sorted(matches, key=lambda match: -match.score)[:2]

    def compare(self, probe: NDArray[np.float32], person: str) -> list[Match]:
        """Like `search`, among this one person."""
        scores = embeddings(self.templates(person)) @ probe
        return [Match(person, float(scores.max()))] if len(scores) else []

    def _shortlist(self, probe: NDArray[np.float32]) -> list[tuple["_Block", NDArray[np.intp]]]:
        """The rows that could be either of the best two. A search is bound by memory, and bytes are a quarter of it."""
        scale = 63 / (np.abs(probe).max() or 1)  # seven bits, since AVX2 saturates with eight
        column = np.rint(probe * scale).astype(np.int8)[:, None]
        scores = [_product().run(None, {"rows": block.coarse, "column": column})[0] for block in self._blocks]
        tops = [int(block_scores.max()) for block_scores in scores]
        bar = sorted(tops)[-2] - int(SLACK * scale * 127)  # nobody is in two blocks
        found = zip(self._blocks, scores, tops, strict=True)
        return [(block, np.flatnonzero(block_scores >= bar)) for block, block_scores, top in found if top >= bar]

    def _changed_blocks(self, old: list["_Block"], people: Looks) -> list["_Block"]:
        looks = ((person, [t for t in templates if t.space == self.space]) for person, templates in people.items())
        arriving = ((person, templates) for person, templates in looks if templates)
        blocks = []
        for block in old:
            leaving = block.people.keys() & people.keys()
            blocks.append(block.changed(leaving, dict(islice(arriving, BLOCK - len(block.people) + len(leaving)))))
        while rest := dict(islice(arriving, BLOCK)):
            blocks.append(_EMPTY.changed(set(), rest))
        if len(blocks) >= COARSE_FROM:
            _product()  # so that no attempt waits for it
        return [block for block in blocks if block.people]


def embeddings(templates: Sequence[Template]) -> NDArray[np.float32]:
    """A row for each."""
    return np.frombuffer(b"".join(t.embedding for t in templates), "<f4").reshape(-1, DIMENSIONS)


def _best_two(owners: NDArray[np.object_], scores: NDArray[np.float32]) -> list[Match]:
    best: dict[str, float] = {}
    while len(best) < 2 and scores[row := scores.argmax()] > -np.inf:
        best.setdefault(owners[row], float(scores[row]))
        scores[row] = -np.inf
    return [Match(*item) for item in best.items()]


@dataclass(frozen=True)
class _Block:
    """The arrays have a row for each look."""

    people: Looks
    owners: NDArray[np.object_]
    exact: NDArray[np.float32]
    coarse: NDArray[np.uint8]

    def changed(self, leaving: set[str], arriving: Looks) -> "_Block":
        if not leaving and not arriving:
            return self
        people, owners, exact, coarse = self.people, self.owners, self.exact, self.coarse
        if leaving:
            people = {person: looks for person, looks in people.items() if person not in leaving}
            kept = [owner not in leaving for owner in owners.tolist()]
            owners, exact, coarse = owners[kept], exact[kept], coarse[kept]
        added = embeddings([look for looks in arriving.values() for look in looks])
        return _Block(
            {**people, **arriving},
            np.concatenate([owners, np.array([person for person, looks in arriving.items() for _ in looks], object)]),
            np.concatenate([exact, added]),
            np.concatenate([coarse, np.rint(added.clip(-1, 1) * 127 + 128).astype(np.uint8)]),
        )


_EMPTY = _Block({}, np.empty(0, object), embeddings([]), np.empty((0, DIMENSIONS), np.uint8))


@cache
def _product() -> Any:
    """Bytes times bytes, for which numpy has no fast routine."""
    import onnx.parser
    import onnxruntime

    graph = """
        <ir_version: 8, opset_import: ["" : 13]>
        product (uint8[N, D] rows, int8[D, 1] column) => (int32[N, 1] scores) { scores = MatMulInteger(rows, column) }
    """
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(onnx.parser.parse_model(graph).SerializeToString(), options)
