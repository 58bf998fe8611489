"""What failed, which parameters go with failure, and what keeping only the successes did to the data."""

from dr_audit.audit.analyses.triage.drivers import Bystander, Driver
from dr_audit.audit.analyses.triage.plots import BinYield, Point, scatter, success_by_bin
from dr_audit.audit.analyses.triage.rates import Rate, YieldRow, YieldTable, overall_yield, yield_tables
from dr_audit.audit.analyses.triage.report import Triage, TriageReport, triage
from dr_audit.audit.analyses.triage.selection import Selection, selection_of

__all__ = [
    "BinYield",
    "Bystander",
    "Driver",
    "Point",
    "Rate",
    "Selection",
    "Triage",
    "TriageReport",
    "YieldRow",
    "YieldTable",
    "overall_yield",
    "scatter",
    "selection_of",
    "success_by_bin",
    "triage",
    "yield_tables",
]
