"""Putting right what a crash left in a dataset. Nothing is deleted, and a repair can itself be cut off."""

from dr_audit.audit.analyses.repair.procedure import repair
from dr_audit.audit.analyses.repair.report import RepairReport

__all__ = ["RepairReport", "repair"]
