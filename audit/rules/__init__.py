"""The rules of `check`. Every module in this package is loaded, so a new rule needs no other edit."""

from dr_audit.audit.rules.context import Audit, Depth, row_measure
from dr_audit.audit.rules.rule import NotChecked, Rule, Unverifiable, all_rules, rule

__all__ = ["Audit", "Depth", "NotChecked", "Rule", "Unverifiable", "all_rules", "row_measure", "rule"]
