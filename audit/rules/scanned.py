"""The one scan of the cameras that all rules share."""

from dr_audit.audit.rules import Audit
from dr_audit.audit.sources.scan import Scan, scan_dataset


def scanned(audit: Audit) -> Scan:
    """Under --quick it is empty, and no video is touched."""
    return audit.shared(_scan)


def _scan(audit: Audit) -> Scan:
    if audit.depth == "quick":
        return Scan()
    deep = audit.depth == "deep"
    return scan_dataset(audit.dataset, deep=deep, progress=audit.progress, cluster=audit.cluster)
