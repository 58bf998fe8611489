"""How well policies did in their rollouts, where they are weak, and what their training data held there."""

from dr_audit.audit.analyses.evaluation.limits import Limit
from dr_audit.audit.analyses.evaluation.policy import Policy, read_policies
from dr_audit.audit.analyses.evaluation.regions import WeakRegion, failure_drivers, weak_regions
from dr_audit.audit.analyses.evaluation.report import EvalReport, Evaluation, evaluate
from dr_audit.audit.analyses.evaluation.training import Training

__all__ = [
    "EvalReport",
    "Evaluation",
    "Limit",
    "Policy",
    "Training",
    "WeakRegion",
    "evaluate",
    "failure_drivers",
    "read_policies",
    "weak_regions",
]
