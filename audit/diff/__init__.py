"""What differs between two datasets, or between a dataset and what a deployment will feed."""

from dr_audit.audit.diff.compare import diff_datasets, diff_deployment
from dr_audit.audit.diff.results import Diff

__all__ = ["Diff", "diff_datasets", "diff_deployment"]
