"""Lists of episodes or seeds as people type them, `0:20,31`, and as reports print them, `0-19, 31`."""

import re
import unicodedata
from collections.abc import Iterable

from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import consecutive_runs

_PART = re.compile(r"(?P<first>\d{1,20})(?:-(?P<last>\d{1,20}))?|(?P<start>\d{1,20})?:(?P<stop>\d{1,20})?")


def parse_ranges(text: str, what: str, end: int | None = None) -> tuple[range, ...]:
    """`what` names the list in errors. `end` is what an open range such as `20:` runs up to."""
    # Brackets are how lerobot-train takes a list; NFKC turns full-width commas and colons into plain ones.
    plain = re.sub(r"\s*([:-])\s*", r"\1", unicodedata.normalize("NFKC", text).replace("–", "-"))
    ranges = []
    for part in filter(None, re.split(r"[,\s]+", plain.strip().strip("[]"))):
        match = _PART.fullmatch(part)
        if match and match["first"]:
            start, stop = int(match["first"]), int(match["last"] or match["first"]) + 1
            backwards = stop <= start
        elif match and (given := match["stop"] or end) is not None:
            start, stop = int(match["start"] or 0), int(given)
            backwards = stop < start
        else:
            raise AuditError(
                f"{what}: cannot read {part!r}; write numbers and ranges such as 0:20,31 or 0-19,31"
            )
        if backwards:
            raise AuditError(f"{what}: the range {part} runs backwards")
        ranges.append(range(start, stop))
    return tuple(filter(None, ranges))


def format_ranges(indices: Iterable[int]) -> str:
    return format_runs(consecutive_runs(indices))


def format_runs(runs: Iterable[range]) -> str:
    return ",".join(f"{run.start}:{run.stop}" if run.stop > run.start + 1 else str(run.start) for run in runs)
