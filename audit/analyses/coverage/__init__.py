"""The support atlas: where a dataset has evidence, and where it has little."""

from dr_audit.audit.analyses.coverage.atlas import UNITS, Atlas, Axis, Cell, coverage
from dr_audit.audit.analyses.coverage.query import Unit, coverage_columns

__all__ = ["UNITS", "Atlas", "Axis", "Cell", "Unit", "coverage", "coverage_columns"]
