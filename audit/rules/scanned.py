"""The one scan of the cameras that all rules share."""

from dr_audit.audit.rules import Audit
from dr_audit.audit.sources.scan import Scan, scan_dataset

_HAS_SIGNATURES = "SELECT EXISTS (FROM recorded_attempts WHERE cardinality(frame_signature) > 0)"


def scanned(audit: Audit) -> Scan:
    """Under --quick it is empty, and no video is touched."""
    return audit.shared(_scan)


def _scan(audit: Audit) -> Scan:
    if audit.depth == "quick":
        return Scan()
    deep = audit.depth == "deep"
    signs = bool(audit.dataset.cameras and audit.catalog.value(_HAS_SIGNATURES))
    return scan_dataset(audit.dataset, deep=deep, progress=audit.progress, cluster=audit.cluster, signs=signs)
