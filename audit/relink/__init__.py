"""Carrying provenance onto a dataset that LeRobot has deleted from, split, merged or converted."""

from dr_audit.audit.relink.plan import Plan, plan_relink
from dr_audit.audit.relink.report import RelinkReport
from dr_audit.audit.relink.write import apply_plan

__all__ = ["Plan", "RelinkReport", "apply_plan", "plan_relink"]
