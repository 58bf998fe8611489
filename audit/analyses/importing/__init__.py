"""Turning what another pipeline wrote down into a dataset's provenance."""

from dr_audit.audit.analyses.importing.procedure import import_sources
from dr_audit.audit.analyses.importing.report import ImportReport

__all__ = ["ImportReport", "import_sources"]
