"""Whether a face may be enrolled under a name: it must be that person's, and nobody else's."""

from collections.abc import Sequence

from doorward.daemon.door import Door
from doorward.daemon.engine.gallery import embeddings
from doorward.doors.requests.base import Refused
from doorward.policy.person import MAX_LOOKS, Person, Template
from doorward.policy.thresholds import floors

SAME_LOOK = 0.98  # the same picture again, even through another preparation of the models
SAME_PERSON = 0.35
SOMEONE_ELSE = 0.5  # in a small gallery the floor is lower, and would turn away mere look-alikes


def new_looks(
    door: Door, person: Person, kept: Sequence[Template], offered: Sequence[Template], force: bool
) -> list[Template]:
    """Those of the offered looks that add something to the kept ones."""
    space = door.gallery.space
    looks = [look for look in kept if look.space == space]
    already = len(looks)
    for look in offered:
        if look.space != space:
            raise Refused(f"the template is from other face models ({look.space}) than the door's ({space})")
        scores = embeddings(looks) @ embeddings([look])[0]
        if any(score >= SAME_LOOK and _covers(other, look) for score, other in zip(scores, looks, strict=True)):
            continue
        if not force:
            _check_unclaimed(door, person, look)
        if not force and looks and scores.max() < SAME_PERSON:
            raise Refused(
                f"this face is unlike the other looks of {person.name} (likeness {scores.max():.2f}). "
                "Two people need two names; if it is one person, use `enroll --force`",
                "different_face",
            )
        looks.append(look)
    if len(looks) > MAX_LOOKS:
        raise Refused(
            f"{person.name} would have over {MAX_LOOKS} looks; `enroll --replace` can start afresh", "invalid"
        )
    return looks[already:]


def _covers(old: Template, new: Template) -> bool:
    return new.sensor in (None, old.sensor) and bool(old.shape or not new.shape)


def _check_unclaimed(door: Door, person: Person, look: Template) -> None:
    for match in door.gallery.search(embeddings([look])[0]):
        if match.person != person.id and match.score >= max(SOMEONE_ELSE, floors(door.gallery.looks()).match):
            raise Refused(
                f"this face is already enrolled as {door.people[match.person].name} (likeness {match.score:.2f}). "
                "For a twin, use `enroll --force`",
                "duplicate_face",
            )
