"""Coverage: where a dataset has evidence, and where it has little."""

from dr_audit.audit.analyses.coverage.query import Unit, coverage_columns
from dr_audit.audit.analyses.coverage.report import UNITS, Axis, Cell, CoverageReport, coverage

__all__ = ["UNITS", "Axis", "Cell", "CoverageReport", "Unit", "coverage", "coverage_columns"]
