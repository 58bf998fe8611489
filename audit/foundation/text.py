"""Wording that every report shares, and making a dataset's text safe to print."""

import difflib
import re
from collections.abc import Iterable

# Control characters, line separators, bidirectional overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Spell out whatever a terminal would act on, so that the text stays one inert line."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def first_line(error: BaseException | str) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def suggestion(typed: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(typed, list(known), n=1)
    return f" (did you mean {close[0]}?)" if close else ""


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"


def percent(share: float | None) -> str:
    """Never 0% or 100% for what is not."""
    if share is None:
        return "-"
    if 0 < share < 0.01 or 0.99 < share < 1:
        return f"{min(max(share, 0.0001), 0.9999):.2%}"
    return f"{share:.0%}"


def some(names: Iterable[str], shown: int = 3) -> str:
    """`a, b, c and 4 others`."""
    distinct = list(dict.fromkeys(names))
    rest = len(distinct) - shown
    return ", ".join(distinct[:shown]) + f" and {count(rest, 'other')}" if rest > 1 else ", ".join(distinct)


def index_list(indices: Iterable[int], limit: int = 12) -> str:
    """Numbers for people to read: `0-3, 7, 9`, cut short after `limit` parts."""
    runs = consecutive_runs(indices)
    parts = [
        part for run in runs[:limit] for part in (map(str, run) if len(run) < 3 else [f"{run[0]}-{run[-1]}"])
    ]
    rest = sum(map(len, runs[limit:]))
    return ", ".join(parts) + (f" and {rest:,} more" if rest else "")


def named(noun: str, indices: Iterable[int]) -> str:
    """`episode 3`, or `episodes 0-3, 7`."""
    distinct = set(indices)
    return f"{noun}{'' if len(distinct) == 1 else 's'} {index_list(distinct)}"


def consecutive_runs(indices: Iterable[int]) -> list[range]:
    runs: list[range] = []
    for index in sorted(set(indices)):
        if runs and runs[-1].stop == index:
            runs[-1] = range(runs[-1].start, index + 1)
        else:
            runs.append(range(index, index + 1))
    return runs
