"""A table's cells, which are text until their column is read as numbers or as names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.foundation.errors import UnreadableError

_ABSENT = pa.array(["", "-", "–", "—", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n"])
_FLAGS = {"true": "1", "false": "0"}
_EXACT = 2**53
_SPREADSHEET_DIGITS = 15

_GAP = "[ '’_\u00a0\u202f]"


def _number(decimal: str, grouping: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}(({grouping}|{_GAP})\d{{3}})+)"
    return rf"(?i)^[-+]?(({whole}({decimal}\d*)?|{decimal}\d+)(e[-+]?\d+)?|inf|infinity)\s?%?$"


_NUMBER = {".": _number(r"\.", ","), ",": _number(",", r"\.")}


@dataclass(frozen=True)
class Table:
    cells: Mapping[str, pa.Array]
    """By column: trimmed text, or null where a cell is empty."""
    places: Sequence[str]
    """For each row, where to find it: `line 7`."""
    decimal_mark: str | None = "."
    """None where the format leaves it open, so that it must show in the cells."""
    notes: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.places)

    def texts(self, column: str) -> pa.Array:
        """The cells, with null for `NaN`, `N/A` and the like."""
        cells = self.cells[column]
        return pc.if_else(pc.is_in(pc.utf8_lower(cells), _ABSENT), None, cells)

    def whole_numbers(self, column: str, *, none_below_zero: bool = False) -> pa.Array:
        """Exact, as unsigned 64-bit numbers."""
        texts = self.texts(column)
        if none_below_zero:
            texts = pc.if_else(pc.match_substring_regex(texts, r"^[-−]1([.,]0*)?$"), None, texts)
        if not _all(pc.ascii_is_decimal(texts)):
            texts = self._as_digits(column, texts)
        try:
            return texts.cast(pa.uint64())
        except pa.ArrowInvalid:
            too_large = [text is not None and int(text[:40]) >= 2**64 for text in texts.to_pylist()]
            self.refuse(column, pa.array(too_large), "is too large for 64 bits")

    def seeds(self, column: str) -> pa.Array:
        seeds = self.whole_numbers(column, none_below_zero=True)
        texts = seeds.cast(pa.string())
        long = pc.greater(pc.utf8_length(texts), _SPREADSHEET_DIGITS + 1)
        rounded = pc.match_substring_regex(texts, rf"^\d{{{_SPREADSHEET_DIGITS}}}00+$")
        if len(seeds.filter(long).unique()) > 1 and _all(rounded.filter(long)):
            self.refuse(column, rounded, _LOST_DIGITS)
        return seeds

    def numbers_or_names(self, column: str) -> pa.Array:
        """Floats if the column holds numbers or truth values, and otherwise its text."""
        texts = self.texts(column)
        if _all(pc.is_in(lower := pc.utf8_lower(texts), pa.array(_FLAGS))):
            return pc.equal(lower, "true").cast(pa.float64())
        texts = pc.replace_substring(texts, "−", "-")
        is_number = pc.or_(*(pc.match_substring_regex(texts, pattern) for pattern in _NUMBER.values()))
        if not _all(is_number):
            fractions = pc.and_(is_number, pc.match_substring_regex(texts, r"\d[.,]\d"))
            if 2 * (pc.sum(fractions).as_py() or 0) >= len(texts) - texts.null_count:
                self.refuse(column, pc.invert(is_number), "is not a number, unlike most of its column")
            return pc.utf8_normalize(self.cells[column], "NFC")  # among names, `none` is one of them
        plain = self._plain(column, texts)
        numbers = pc.utf8_rtrim(plain, "% ").cast(pa.float64())
        if _all(pc.ascii_is_decimal(plain)) and (pc.max(numbers).as_py() or 0) >= _EXACT:
            return plain  # identifiers, which floats would merge
        return pc.if_else(pc.ends_with(plain, "%"), pc.divide(numbers, 100), numbers)

    def refuse(self, column: str, wrong: pa.Array, why: str) -> NoReturn:
        """Raise for the first of the wrong cells."""
        row = pc.index(wrong, True).as_py()
        raise UnreadableError(f"{self.places[row]}: {column} {self.cells[column][row].as_py()[:60]!r} {why}")

    def _as_digits(self, column: str, texts: pa.Array) -> pa.Array:
        is_number = pc.or_(*(pc.match_substring_regex(texts, pattern) for pattern in _NUMBER.values()))
        if not _all(is_number):
            self.refuse(column, pc.invert(is_number), "is not a whole number")
        plain = self._plain(column, texts, whole=True)
        if not _all(pc.invert(scientific := pc.match_substring_regex(plain, "[eE]"))):
            self.refuse(column, scientific, _LOST_DIGITS)
        if not _all(whole := pc.match_substring_regex(plain, r"^\+?\d+(\.0*)?$")):
            self.refuse(column, pc.invert(whole), "is not a whole number from 0 up")
        if not _all(pc.invert(rounded := pc.match_substring_regex(plain, r"^\d{17,}\."))):
            self.refuse(column, rounded, _LOST_DIGITS)
        return pc.replace_substring_regex(plain, r"^\+|\.0*$", "")

    def _plain(self, column: str, texts: pa.Array, *, whole: bool = False) -> pa.Array:
        """Numbers with a decimal point, and nothing between their thousands."""
        fits = {mark: pc.match_substring_regex(texts, pattern) for mark, pattern in _NUMBER.items()}
        marks = [mark for mark, fit in fits.items() if _all(fit)]
        if not marks:
            self.refuse(
                column, pc.invert(fits[self._shown_mark or "."]), "has another decimal mark than others"
            )
        mark = marks[0]
        if marks[1:] and not _all(pc.invert(marked := pc.match_substring_regex(texts, "[.,]"))):
            if self._shown_mark:
                mark = self._shown_mark
            elif whole and not _all(pc.match_substring_regex(texts, r"^\d+([.,]000)?$")):
                return pc.replace_substring_regex(texts, f"[.,]|{_GAP}", "")
            else:
                self.refuse(column, marked, _AMBIGUOUS)
        ungrouped = pc.replace_substring_regex(texts, f"[{'.' if mark == ',' else ','}]|{_GAP}", "")
        return pc.replace_substring(ungrouped, ",", ".")

    @cached_property
    def _shown_mark(self) -> str | None:
        """The decimal mark of the numbers that can be read in one way only, if they agree."""
        shown = set()
        for cells in self.cells.values():
            point, comma = (pc.match_substring_regex(cells, pattern) for pattern in _NUMBER.values())
            shown |= {
                mark
                for mark, only in ((".", pc.and_not(point, comma)), (",", pc.and_not(comma, point)))
                if pc.any(only).as_py()
            }
        return shown.pop() if len(shown) == 1 else self.decimal_mark


_LOST_DIGITS = "has lost digits, as long numbers do in a spreadsheet or as floats: save the column as text"
_AMBIGUOUS = (
    "may have a decimal mark or a thousands separator: save the numbers without separators, as 1234.5"
)


def _all(mask: pa.Array) -> bool:
    """Of the cells that are not empty."""
    return bool(pc.all(mask, min_count=0).as_py())
