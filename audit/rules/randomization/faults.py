"""What is wrong with one series, and the findings that several such faults add up to."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from dr_audit.audit.foundation.arrays import Integers
from dr_audit.audit.foundation.findings import Severity
from dr_audit.audit.foundation.text import named, some
from dr_audit.audit.rules import Finding, examples


@dataclass(frozen=True)
class Fault:
    rule: str
    parameter: str
    claim: str
    """What the message says after the parameter's name. It reads the same after several names."""
    attempts: Integers
    evidence: str
    severity: Severity = "error"


def quantity(name: str) -> str:
    """The vector or dict that a parameter is a part of."""
    return name.partition(".")[0]


def findings(faults: Iterable[Fault]) -> Iterator[Finding]:
    """One for the parts of a quantity, and for the quantities that went wrong in the same attempts."""
    by_quantity: dict[tuple[str, Severity, str], list[Fault]] = {}
    for fault in faults:
        by_quantity.setdefault((fault.claim, fault.severity, quantity(fault.parameter)), []).append(fault)
    by_attempts: dict[tuple[str, Severity, bytes], list[Fault]] = {}
    for (claim, severity, _), alike in by_quantity.items():
        attempts = np.unique(np.concatenate([fault.attempts for fault in alike])).astype(np.int64)
        by_attempts.setdefault((claim, severity, attempts.tobytes()), []).extend(alike)
    for (claim, severity, packed), alike in by_attempts.items():
        attempts = np.frombuffer(packed, np.int64)
        where = f", in {named('attempt', attempts.tolist())}" if len(attempts) else ""
        message = f"{some(fault.parameter for fault in alike)} {claim}{where}"
        evidence = dict.fromkeys(fault.evidence for fault in alike if fault.evidence)
        yield Finding(
            severity=severity, message=message, attempts=attempts.tolist(), evidence=examples(evidence)
        )


def odds(p_value: float) -> str:
    return "p < 1e-12" if p_value < 1e-12 else f"p = {p_value:.1g}"
