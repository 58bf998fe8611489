"""The rules of `check`. Every module in this package is loaded, so a new rule needs no other edit."""

from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.rules.context import Audit, Depth, row_measure
from dr_audit.audit.rules.findings import Notes, examples, noted
from dr_audit.audit.rules.rule import NotChecked, Results, Rule, Subject, Unverifiable, all_rules, rule

__all__ = [
    "Audit",
    "Depth",
    "Finding",
    "NotChecked",
    "Notes",
    "Results",
    "Rule",
    "Subject",
    "Unverifiable",
    "all_rules",
    "examples",
    "noted",
    "row_measure",
    "rule",
]
