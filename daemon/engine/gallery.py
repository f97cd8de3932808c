"""Everyone's templates, for searching. Immutable: a change gives a new gallery."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from doorward.daemon.engine import byte_product
from doorward.policy.person import DIMENSIONS, Template

BLOCK = 7000  # people; a change copies only the blocks that it touches. A power of two would thrash the cache
COARSE_FROM = 3  # blocks; with fewer, the exact search is as quick
SLACK = 0.04  # over ten times the deviation that rounding to bytes gives a score
LIFT = 64  # added to the probe's bytes, which the fast routine takes only unsigned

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

    def looks(self, person: str | None = None) -> int:
        """How many looks a probe is compared with, in a search or with one person. Each is a chance for a stranger."""
        return len(self.templates(person)) if person else sum(len(block.owners) for block in self._blocks)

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
            scored = [self._shortlist(probe)]
        matches = [match for owners, scores in scored for match in _best_two(owners, scores)]
        return sorted(matches, key=lambda match: -match.score)[:2]

    def compare(self, probe: NDArray[np.float32], person: str) -> list[Match]:
        """Like `search`, among this one person."""
        scores = embeddings(self.templates(person)) @ probe
        return [Match(person, float(scores.max()))] if len(scores) else []

    def _shortlist(self, probe: NDArray[np.float32]) -> tuple[NDArray[np.object_], NDArray[np.float32]]:
        """The owners and exact scores of the looks that could be either of the best two.

        They are found by a first pass over bytes, since a search is bound by how much memory it reads.
        """
        scale = 63 / (np.abs(probe).max() or 1)  # seven bits, since AVX2 saturates with eight
        row = np.rint(probe * scale + LIFT).astype(np.uint8)[None]
        product = byte_product.session()
        rough = [product.run(None, {"row": row, "looks": b.coarse, "lift": b.lift}) for b in self._blocks]
        bar = sorted(int(top) for _, top in rough)[-2] - int(SLACK * scale * 127)  # nobody is in two blocks
        found = zip(self._blocks, rough, strict=True)
        close = [(block, (scores[0] >= bar).nonzero()[0]) for block, (scores, top) in found if top >= bar]
        owners = np.concatenate([block.owners[rows] for block, rows in close])
        return owners, _matrix(vector for block, rows in close for vector in block.vectors[rows]) @ probe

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
            byte_product.session()  # so that no attempt waits for it
        return [block for block in blocks if block.people]


def embeddings(templates: Sequence[Template]) -> NDArray[np.float32]:
    """A row for each."""
    return _matrix(template.embedding for template in templates)


def _matrix(vectors: Iterable[bytes]) -> NDArray[np.float32]:
    return np.frombuffer(b"".join(vectors), "<f4").reshape(-1, DIMENSIONS)


def _best_two(owners: NDArray[np.object_], scores: NDArray[np.float32]) -> list[Match]:
    best: dict[str, float] = {}
    while len(best) < 2 and scores[row := scores.argmax()] > -np.inf:
        best.setdefault(owners[row], float(scores[row]))
        scores[row] = -np.inf
    return [Match(*item) for item in best.items()]


@dataclass(frozen=True)
class _Block:
    people: Looks
    owners: NDArray[np.object_]
    vectors: NDArray[np.object_]
    """Each look's own bytes, not a copy."""
    coarse: NDArray[np.int8]
    """(DIMENSIONS, looks), which is the quicker way round for a product of bytes."""
    lift: NDArray[np.int32]
    """What LIFT adds to each look's coarse score."""

    @cached_property
    def exact(self) -> NDArray[np.float32]:
        """(looks, DIMENSIONS). A large gallery does without."""
        return _matrix(self.vectors.tolist())

    def changed(self, leaving: set[str], arriving: Looks) -> "_Block":
        if not leaving and not arriving:
            return self
        people = dict(self.people)
        for person in leaving:
            del people[person]
        kept = np.flatnonzero([owner not in leaving for owner in self.owners.tolist()]) if leaving else slice(None)
        owners = np.array([person for person, looks in arriving.items() for _ in looks], object)
        vectors = np.array([look.embedding for looks in arriving.values() for look in looks], object)
        coarse = np.rint(_matrix(vectors).T.clip(-1, 1) * 127).astype(np.int8)
        return _Block(
            people | dict(arriving),
            np.concatenate([self.owners[kept], owners]),
            np.concatenate([self.vectors[kept], vectors]),
            np.ascontiguousarray(np.concatenate([self.coarse[:, kept], coarse], axis=1)),
            np.concatenate([self.lift[kept], LIFT * coarse.sum(axis=0, dtype=np.int32)]),
        )


_EMPTY = _Block({}, np.empty(0, object), np.empty(0, object), np.empty((DIMENSIONS, 0), np.int8), np.empty(0, np.int32))
