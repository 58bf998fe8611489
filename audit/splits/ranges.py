"""Lists of episodes or seeds as people type them: `0:20,31`, where `a:b` excludes `b`."""

import re
import unicodedata
from collections.abc import Iterable

from dr_audit.audit.errors import AuditError
from dr_audit.audit.text import consecutive_runs

_PART = re.compile(r"(\d{1,20})?(?:(:)(\d{1,20})?)?")


def parse_ranges(text: str, what: str, end: int | None = None) -> tuple[range, ...]:
    """`what` names the list in errors. `end` is what an open range such as `20:` runs up to."""
    # Brackets are how lerobot-train takes a list; NFKC turns full-width commas and colons into plain ones.
    plain = re.sub(r"\s*:\s*", ":", unicodedata.normalize("NFKC", text)).strip().strip("[]")
    ranges = []
    for part in filter(None, re.split(r"[,\s]+", plain)):
        match = _PART.fullmatch(part)
        stop = match and (match[3] or end if match[2] else int(match[1]) + 1)
        if match is None or stop is None:
            raise AuditError(
                f"{what}: cannot read {part!r}; write numbers and ranges such as 0:20,31 (a:b excludes b)"
            )
        if int(stop) < (start := int(match[1] or 0)):
            raise AuditError(f"{what}: the range {part} runs backwards")
        ranges.append(range(start, int(stop)))
    return tuple(filter(None, ranges))


def format_ranges(indices: Iterable[int]) -> str:
    runs = consecutive_runs(indices)
    return ",".join(f"{run.start}:{run.stop}" if len(run) > 1 else str(run.start) for run in runs)
