"""How a finding is built. A rule says what it found and where, and `completed` adds the rest."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

import numpy as np

from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.findings import EVIDENCE_LINES, Finding, Severity
from dr_audit.audit.foundation.text import named

Notes = dict[int, str]
"""What is wrong with each episode, as a line of evidence."""


def completed(finding: Finding, rule: str, remedy: str, catalog: Catalog) -> Finding:
    """With the rule's name, its remedy unless the finding has its own, and the episodes of its attempts.

    A finding that names a rule already, as a reader's does, is complete.
    """
    if finding.rule:
        return finding
    episodes = set(finding.episodes)
    if finding.attempts:
        linked = catalog.links.table.select(["attempt", "episode_index"]).drop_null()
        own = np.isin(linked["attempt"].to_numpy(), finding.attempts)
        episodes.update(linked["episode_index"].to_numpy()[own].tolist())
    if "remedy" in finding.model_fields_set:
        remedy = finding.remedy
    return finding.model_copy(update={"rule": rule, "remedy": remedy, "episodes": sorted(episodes)})


def examples(lines: Iterable[str]) -> list[str]:
    """As many lines of evidence as a finding lists."""
    return list(islice(lines, EVIDENCE_LINES))


def noted(
    notes: Mapping[int, str], message: str, severity: Severity = "error", files: Iterable[str] = ()
) -> Iterator[Finding]:
    """One finding for all the episodes noted, if any. `{episodes}` in the message names them."""
    if notes:
        yield Finding(
            severity=severity,
            message=message.replace("{episodes}", named("episode", notes)),
            episodes=list(notes),
            files=sorted(set(files)),
            evidence=examples(f"episode {index}: {note}" for index, note in notes.items()),
        )
