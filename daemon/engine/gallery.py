"""Everyone's templates, for searching. Immutable: a change gives a new gallery."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from doorward.policy.person import Template


class Match(NamedTuple):
    person: str
    score: float


class Gallery:
    """Holds only the templates of one space; people with none there cannot be matched."""

    def __init__(self, space: str, people: Mapping[str, Sequence[Template]] | None = None) -> None:
        self.space = space
        looks = {person: [t for t in templates if t.space == space] for person, templates in (people or {}).items()}
        self._people = {person: templates for person, templates in looks.items() if templates}
        self._owners = [person for person, templates in self._people.items() for _ in templates]
        self._matrix = _matrix([t for templates in self._people.values() for t in templates])

    def __len__(self) -> int:
        return len(self._people)

    def changed(self, people: Mapping[str, Sequence[Template]]) -> "Gallery":
        """With these people's templates replaced. No templates removes a person."""
        return Gallery(self.space, {**self._people, **people})

    def templates(self, person: str) -> Sequence[Template]:
        return self._people.get(person, ())

    def search(self, probe: NDArray[np.float32]) -> list[Match]:
        """The two closest people, best first, each by their closest look."""
        scores = self._matrix @ probe
        best: dict[str, float] = {}
        for row in np.argsort(-scores):
            best.setdefault(self._owners[row], float(scores[row]))
            if len(best) == 2:
                break
        return [Match(*item) for item in best.items()]

    def compare(self, probe: NDArray[np.float32], person: str) -> list[Match]:
        """Like `search`, among this one person."""
        scores = _matrix(self.templates(person)) @ probe
        return [Match(person, float(scores.max()))] if len(scores) else []


def _matrix(templates: Sequence[Template]) -> NDArray[np.float32]:
    return np.frombuffer(b"".join(t.embedding for t in templates), "<f4").reshape(-1, 128)
