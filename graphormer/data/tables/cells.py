"""Reading a column of labels, which are numbers or the names of classes."""

import math
import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from graphormer.errors import InputError, names_of, quote

MAX_CLASS_NAMES = 20

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "none", "null"}
_PERHAPS_MISSING = {"none", "nd", "n.d", "nt", "n.t", "?"}  # in a column of words
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+\N{MINUS SIGN}]?[1-9]\d{0,2}[.,]\d{3}")
_CENSORED = re.compile(rf"[<>≤≥]+=?\s*{_NUMBER.pattern}", re.IGNORECASE)
_STARTS_AS_NUMBER = re.compile(r"[-+~(\N{MINUS SIGN}]?\s*[.,]?\d")
_LARGEST = float(np.finfo(np.float32).max)
_NEGATIVE = {"no", "n", "false", "f", "negative", "neg", "fail", "low", "decoy"}

_IS_NO_NUMBER = "is not a number. Correct it, or leave the cell empty if the label is missing"
_IS_CENSORED = "is a bound, not a value. Replace it, or leave such labels out with --censored skip"
_IS_PERHAPS_MISSING = "could be a class or a missing label. Rename it, or leave the cell empty"
_IS_AMBIGUOUS = (
    "could have a decimal mark or a thousands separator. Save the file without thousands "
    "separators, and with decimal points or the same number of decimals in every cell"
)

Place = tuple[int, str]  # a row's number, and its cell


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def starts_as_number(cell: str) -> bool:
    return _STARTS_AS_NUMBER.match(cell) is not None


def class_key(name: str) -> str:
    """What all spellings of a class's name share."""
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


class LabelColumn:
    """Takes the cells one by one. Only the whole column tells what a comma or a word means."""

    def __init__(self, name: str, separator: str, skip_censored: bool = False) -> None:
        self.name, self._separator, self._skip_censored = name, separator, skip_censored
        self.censored = 0
        self._values = array("f")
        self._forms: dict[tuple[str, str], Place] = {}  # the first number of each mark and form
        self._words: dict[str, Place] = {}  # the first use of each
        self._uses: dict[str, array] = defaultdict(lambda: array("q"))
        self._perhaps_missing: Place | None = None
        self._faults: dict[str, tuple[Place, int]] = {}  # the first of each kind, and their number

    def add(self, row: int, cell: str) -> None:
        self._values.append(self._read(row, cell))

    def _read(self, row: int, cell: str) -> float:
        if is_number(cell):
            value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
            if abs(value) > _LARGEST:
                return self._fault(row, cell, "is too large")
            mark = "," if "," in cell else "." if "." in cell else ""
            form = "whole" if not mark else "thousands" if _THOUSANDS.fullmatch(cell) else "decimal"
            self._forms.setdefault((mark, form), (row, cell))
            return value
        if class_key(cell) in _PERHAPS_MISSING:
            self._perhaps_missing = self._perhaps_missing or (row, cell)
        if cell.casefold() in _MISSING:
            return math.nan
        if _CENSORED.match(cell):
            self.censored += 1
            return math.nan if self._skip_censored else self._fault(row, cell, _IS_CENSORED)
        if starts_as_number(cell):
            return self._fault(row, cell, _IS_NO_NUMBER)
        self._words.setdefault(word := class_key(cell), (row, cell))
        self._uses[word].append(len(self._values))
        return math.nan

    def _fault(self, row: int, cell: str, fault: str) -> float:
        first, count = self._faults.get(fault, ((row, cell), 0))
        self._faults[fault] = first, count + 1
        return math.nan

    def finish(self, classes: Sequence[str] = ()) -> tuple[NDArray[np.float32], tuple[str, ...]]:
        """The labels, and the names of the classes that they number. A model's own ``classes``
        number them as in its training."""
        for fault, (first, count) in self._faults.items():
            raise self._error(first, fault, count)
        self._check_marks()
        values = np.array(self._values, np.float32)
        if not self._words:
            return values, ()
        if self._forms or len(self._words) > MAX_CLASS_NAMES:
            first = next(iter(self._words.values()))
            raise self._error(first, _IS_NO_NUMBER, sum(map(len, self._uses.values())))
        if self._perhaps_missing:
            raise self._error(self._perhaps_missing, _IS_PERHAPS_MISSING)
        names = tuple(classes) or tuple(self._words[word][1] for word in _in_order(self._words))
        numbers = {class_key(name): number for number, name in enumerate(names)}
        for word, uses in self._uses.items():
            if word not in numbers:
                fault = f"is not among the model's classes, {names_of(names)}"
                raise self._error(self._words[word], fault, len(uses))
            values[uses] = numbers[word]
        if len(names) == 1:
            first = next(iter(self._words.values()))
            raise self._error(first, "is its only class. Labels need two, or must be numbers")
        return values, names

    def _check_marks(self) -> None:
        """Beside 977, and with nothing like 1,5 or 0,125 in the column, 1,014 could be either."""
        marks = {mark: place for (mark, _), place in reversed(self._forms.items()) if mark}
        if len(marks) == 2:
            earlier, later = sorted(marks.values())
            fault = f"has another decimal mark than {quote(earlier[1])}. Use one mark throughout"
            raise self._error(later, f"{fault}, and no thousands separators")
        for mark, place in marks.items():
            beside_whole = ("", "whole") in self._forms
            in_doubt = beside_whole if self._separator == ";" else mark == ","
            if in_doubt and (mark, "decimal") not in self._forms:
                raise self._error(place, _IS_AMBIGUOUS)

    def _error(self, place: Place, fault: str, count: int = 1) -> InputError:
        row, cell = place
        more = f" (like {count - 1:,} more)" if count > 1 else ""
        return InputError(f"row {row}: {quote(cell)} in column {quote(self.name)}{more} {fault}")


def _in_order(words: Collection[str]) -> list[str]:
    """Alphabetical, but with negatives first: ``inactive`` is 0, and ``active`` 1."""

    def is_negative(word: str) -> bool:
        negates = any(word != other and word.endswith(other) for other in words)
        return negates or word in _NEGATIVE or word.endswith("-")

    return sorted(words, key=lambda word: (not is_negative(word), word))
