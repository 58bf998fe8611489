"""Mistakes in what a loop tells the recorder. They are reported, never raised: an episode is worth more."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

# Logging, since a warnings filter can turn a warning into an exception.
log = logging.getLogger("dr_audit.recorder")


class Problems:
    """Logs the first problem of each subject at once, and how often it recurred at the end."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def report(self, subject: str, message: str, times: int = 1) -> None:
        if subject not in self._first:
            self._first[subject] = message
            log.warning("dr-audit: %s", message)
        self._counts[subject] += times

    @contextmanager
    def tolerating(self, subject: str) -> Iterator[None]:
        """Turn any error in the block, which handles a caller's values, into a report."""
        try:
            yield
        except Exception as error:
            self.report(subject, f"{subject} was not recorded: {explain(error)}")

    def messages(self) -> list[str]:
        return [self._counted(subject) for subject in self._first]

    def summarize(self) -> None:
        for subject, times in self._counts.items():
            if times > 1:
                log.warning("dr-audit: %s", self._counted(subject))

    def _counted(self, subject: str) -> str:
        more = self._counts[subject] - 1
        return self._first[subject] + (f" (and {more:,} more like it)" if more else "")


def explain(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        place = "".join(f"{part}: " for part in first["loc"][:1] if isinstance(part, str))
        return f"{place}{first['msg']}, not {first['input']!r:.60}"
    return str(error) or type(error).__name__
