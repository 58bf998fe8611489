"""What differs between two datasets, or between a dataset and what a deployment will feed."""

from dr_audit.audit.analyses.diff.datasets import diff, diff_datasets, diff_deployment
from dr_audit.audit.analyses.diff.results import Diff

__all__ = ["Diff", "diff", "diff_datasets", "diff_deployment"]
