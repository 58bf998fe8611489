"""Measuring every camera's frames, in pure tasks that run on local cores or on a cluster."""

from dr_audit.audit.sources.scan.plan import Scan, scan_clips, scan_dataset
from dr_audit.audit.sources.scan.results import StretchScan

__all__ = ["Scan", "StretchScan", "scan_clips", "scan_dataset"]
