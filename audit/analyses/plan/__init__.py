"""What to collect next."""

from dr_audit.audit.analyses.plan.report import PLAN_FILE, CollectionPlan, plan

__all__ = ["PLAN_FILE", "CollectionPlan", "plan"]
