"""Score files: Bob's two-, four- and five-column forms and CSV, gzipped or not."""

import csv
import gzip
import math
import re
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from doorward.errors import DoorwardError

MAX_ROWS = 20_000_000
MAX_LINE = 10_000
_TITLE_LINES = 20
_SEPARATORS = "\t", ";", ",", "|", " "

_GENUINE = {"1", "true", "yes", "positive", "genuine", "bona_fide", "bonafide", "real", "live", "client", "target"}
_DASHES = str.maketrans("\N{MINUS SIGN}\N{EN DASH}", "--")
_NEGATIVE = {"-1", "0", "false", "no", "negative"}
_SUMMARIES = {"total", "sum", "mean", "average"}  # a spreadsheet's last row is no kind of attack
_NO_SCORE = {"", "na", "n/a", "#n/a", "none", "null"}
_HEADINGS = {
    "score": {"score", "scores", "similarity"},
    "label": {"label", "class", "genuine", "is_genuine", "truth"},
    "kind": {"kind", "attack", "attack_type", "probe_attack_type", "pai", "type"},
    "claimed": {"claimed", "claimed_id", "bio_ref_subject_id", "bio_ref_reference_id"},
    "real": {"real", "real_id", "true_id", "probe_subject_id", "probe_reference_id"},
}


@dataclass
class Trials:
    """A file's scores. Negatives are keyed by their kind (or true identity) and the identity that they claimed."""

    path: Path
    genuine: list[float] = field(default_factory=list)
    negatives: dict[tuple[str, str], list[float]] = field(default_factory=lambda: defaultdict(list))
    unscored_lines: list[int] = field(default_factory=list)


class Columns(NamedTuple):
    width: int
    score: int
    label: int | None = None
    kind: int | None = None
    claimed: int | None = None
    real: int | None = None


_UNHEADED = {
    1: Columns(1, score=0),
    2: Columns(2, score=1, label=0),
    4: Columns(4, score=3, claimed=0, real=1),
    5: Columns(5, score=4, claimed=0, real=2),
}


def read(path: Path) -> Trials:
    """A NaN or empty score is a failure to acquire: its line is listed in the result, and it is not a trial."""
    trials = Trials(path)
    lines = _lines(path)
    head = list(islice(lines, _TITLE_LINES))
    start, separator, columns = _layout(path, head)
    for number, line in chain(head[start:], lines):
        cells = _cells(line, separator)
        if not any(cells):
            continue
        try:
            _add(trials, number, cells, columns)
        except ValueError as error:
            if _headed(cells) != columns:  # files joined end to end repeat their header
                raise DoorwardError(f"{path}, line {number}: {error}") from None
    return trials


def _add(trials: Trials, number: int, cells: list[str], columns: Columns) -> None:
    if len(cells) < columns.width or any(cells[columns.width :]):
        raise ValueError(f"expected {columns.width} columns, found {len(cells)}")
    score = _score(cells[columns.score])
    kind = _kind(cells, columns)
    if math.isnan(score):
        trials.unscored_lines.append(number)
    elif kind is None:
        trials.genuine.append(score)
    else:
        trials.negatives[kind, "" if columns.claimed is None else _identity(cells[columns.claimed])].append(score)


def _score(cell: str) -> float:
    try:
        score = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        if cell.lower() in _NO_SCORE:
            return math.nan
        raise ValueError(f"the score {cell[:40]!r} is not a number") from None
    if math.isinf(score):
        raise ValueError(f"the score {cell[:40]!r} is infinite")
    return score


def _kind(cells: list[str], columns: Columns) -> str | None:
    """None for a genuine trial."""
    named = None
    if columns.kind is not None and cells[columns.kind].lower() not in _NO_SCORE:
        named = _label(cells[columns.kind])
    if columns.label is not None:
        labelled = _label(cells[columns.label])
        return labelled and (named or labelled)
    if columns.claimed is not None and columns.real is not None and not named:
        real = _identity(cells[columns.real])
        return None if real == _identity(cells[columns.claimed]) else real
    return "attack" if columns.kind is None else named


@lru_cache(1024)
def _label(cell: str) -> str | None:
    whole = re.sub(r"^\+|[.,]0*(e\+0+)?$", "", _folded(cell).translate(_DASHES))
    if whole in _NEGATIVE:
        return "negative"
    worded = any(map(str.isalpha, whole))  # "(1)" and "1-" are how some spreadsheets write -1
    if whole in _GENUINE or (worded and _word(whole) in _GENUINE):
        return None
    if not worded or whole in _SUMMARIES or _is_score(whole):
        raise ValueError(f"the label {cell[:40]!r} is not 1, -1, 0, genuine, impostor or a kind of attack")
    return whole


@lru_cache(65_536)
def _identity(cell: str) -> str:
    if not cell:
        raise ValueError("an identity is empty")
    return _folded(cell)


def _folded(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).casefold()


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Numbered lines, without comments and empty ones."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
                if number > MAX_ROWS or len(line) == MAX_LINE:
                    raise DoorwardError(f"{path} is over the limit of {MAX_ROWS:,} lines of {MAX_LINE:,} characters")
                if not line.isspace() and not line.startswith("#"):
                    yield number, line
    except UnicodeDecodeError:
        raise DoorwardError(f"{path} is not UTF-8 text; save it as that, or end its name in .gz if gzipped") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise DoorwardError(f"{path} is cut off or is not gzipped: {error}") from None


def _layout(path: Path, head: list[tuple[int, str]]) -> tuple[int, str, Columns]:
    """Where the trials start, their separator and their columns. A header wins; what comes before is a title."""
    for index, (number, line) in enumerate(head):
        for separator in _SEPARATORS:
            cells = _trimmed(_cells(line, separator))
            if columns := _headed(cells):
                if sum(_word(cell) in _HEADINGS["score"] for cell in cells) > 1:
                    raise DoorwardError(f"{path}, line {number}: more than one column is headed score")
                return index + 1, separator, columns
    if head and all(_is_score(line.strip()) and "," not in line for _, line in head[1:] or head):
        return int(_word(head[0][1]) in _HEADINGS["score"]), " ", _UNHEADED[1]
    # Without a header every line is a trial, since a title could not be told from a damaged one.
    for number, line in head:
        # Spaces go before commas here, so that "1 0,5" has a decimal comma.
        for separator in ("\t", ";", "|", ",") if ", " in line else ("\t", ";", "|", " ", ","):
            cells = _trimmed(_cells(line, separator))
            if len(cells) > 1 and _is_score(cells[-1]):
                if len(cells) not in _UNHEADED:
                    raise DoorwardError(
                        f"{path}, line {number}: {len(cells)} columns need a header with score and label"
                    )
                return 0, separator, _UNHEADED[len(cells)]
    raise DoorwardError(f"{path} has no scores. Expected lines of 'label score' or 'claimed real probe score', or CSV")


def _headed(cells: list[str]) -> Columns | None:
    words = [_word(cell) for cell in _trimmed(cells)]
    places = {role: words.index(word) for role, names in _HEADINGS.items() for word in words if word in names}
    says_class = "label" in places or "kind" in places or {"claimed", "real"} <= places.keys()
    return Columns(len(words), **places) if "score" in places and says_class else None


def _cells(line: str, separator: str) -> list[str]:
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    elif separator == " ":
        return line.split()
    else:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]


def _word(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))


def _is_score(cell: str) -> bool:
    try:
        _score(cell)
    except ValueError:
        return False
    return bool(cell)
