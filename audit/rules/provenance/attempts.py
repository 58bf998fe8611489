"""What the rules about attempts share: findings that name episodes too."""

from collections.abc import Iterable
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from dr_audit.audit.foundation.findings import EVIDENCE_LINES, Finding, Severity
from dr_audit.audit.rules.context import Audit
from dr_audit.audit.rules.rule import all_rules


def attempt_finding(
    audit: Audit,
    rule: str,
    message: str,
    attempts: ArrayLike = (),
    evidence: Iterable[str] = (),
    severity: Severity = "error",
    episodes: Iterable[int] = (),
) -> Finding:
    """It names the attempts' episodes as well, and takes its remedy from the rule's docstring."""
    numbers = np.asarray(attempts, np.int64)
    linked = audit.catalog.links.table.select(["attempt", "episode_index"]).drop_null()
    own = linked["episode_index"].to_numpy()[np.isin(linked["attempt"].to_numpy(), numbers)]
    remedy = " ".join(all_rules()[rule].explanation.partition("Remedy:")[2].split())
    return Finding(
        rule=rule,
        severity=severity,
        message=message,
        attempts=numbers.tolist(),
        episodes=[*own.tolist(), *episodes],
        evidence=list(islice(evidence, EVIDENCE_LINES)),
        remedy=remedy[:1].upper() + remedy[1:],
    )
