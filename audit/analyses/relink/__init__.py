"""Carrying provenance onto a dataset that LeRobot has deleted from, split, merged or converted."""

from dr_audit.audit.analyses.relink.plan import Plan, plan_relink
from dr_audit.audit.analyses.relink.report import RelinkReport
from dr_audit.audit.analyses.relink.write import apply_plan, relink

__all__ = ["Plan", "RelinkReport", "apply_plan", "plan_relink", "relink"]
