"""Audit a dataset from Python.

```python
from dr_audit import audit

result = audit.open("datasets/demo", eval="24:30", claim="in-distribution").check()
```

Only the names listed here are public. Each is loaded when it is first used, so importing this costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dr_audit.audit.analyses.coverage import CoverageReport as CoverageReport
    from dr_audit.audit.analyses.details import Details as Details
    from dr_audit.audit.analyses.diff.results import Diff as Diff
    from dr_audit.audit.analyses.evaluation import EvalReport as EvalReport
    from dr_audit.audit.analyses.importing import ImportReport as ImportReport
    from dr_audit.audit.analyses.plan import CollectionPlan as CollectionPlan
    from dr_audit.audit.analyses.relink import RelinkReport as RelinkReport
    from dr_audit.audit.analyses.relink.edit import EditReport as EditReport
    from dr_audit.audit.analyses.repair import RepairReport as RepairReport
    from dr_audit.audit.analyses.replay.report import ReplayReport as ReplayReport
    from dr_audit.audit.analyses.splits.save import SavedSplit as SavedSplit
    from dr_audit.audit.analyses.summary import Summary as Summary
    from dr_audit.audit.analyses.triage import TriageReport as TriageReport
    from dr_audit.audit.api.dataset import AuditedDataset as AuditedDataset
    from dr_audit.audit.api.dataset import import_ as import_
    from dr_audit.audit.api.dataset import open as open
    from dr_audit.audit.api.evaluation import eval as eval
    from dr_audit.audit.api.samples import copy_samples as copy_samples
    from dr_audit.audit.foundation.errors import AuditError as AuditError
    from dr_audit.audit.foundation.findings import Finding as Finding
    from dr_audit.audit.reports.formats import render as render
    from dr_audit.audit.rules import Audit as Audit
    from dr_audit.audit.rules import NotChecked as NotChecked
    from dr_audit.audit.rules import rule as rule
    from dr_audit.audit.rules.explanations import Explanations as Explanations
    from dr_audit.audit.rules.explanations import explain as explain
    from dr_audit.audit.rules.rule import Subject as Subject
    from dr_audit.audit.rules.verdict import CheckReport as CheckReport
    from dr_audit.audit.sources.dataset.info import Feature as Feature
    from dr_audit.audit.sources.dataset.info import Info as Info
    from dr_audit.audit.sources.dataset.row_file import RowFile as RowFile
    from dr_audit.audit.sources.dataset.row_file import as_column as as_column
    from dr_audit.audit.sources.dataset.storage import Storage as Storage
    from dr_audit.audit.sources.importing.kind import ImportKind as ImportKind
    from dr_audit.audit.sources.importing.kind import ImportRequest as ImportRequest
    from dr_audit.audit.sources.provenance.source import ProvenanceSource as ProvenanceSource
    from dr_audit.audit.sources.provenance.source import run_records as run_records
    from dr_audit.audit.sources.source_records import Declaration as Declaration
    from dr_audit.audit.sources.source_records import Grouping as Grouping
    from dr_audit.audit.sources.source_records import SourceRecords as SourceRecords
    from dr_audit.audit.sources.source_records import attempt_table as attempt_table

_MODULES = {
    "open": "api.dataset",
    "import_": "api.dataset",
    "AuditedDataset": "api.dataset",
    "eval": "api.evaluation",
    "explain": "rules.explanations",
    "render": "reports.formats",
    "copy_samples": "api.samples",
    "AuditError": "foundation.errors",
    "Finding": "foundation.findings",
    "CoverageReport": "analyses.coverage",
    "CheckReport": "rules.verdict",
    "CollectionPlan": "analyses.plan",
    "Details": "analyses.details",
    "Diff": "analyses.diff.results",
    "EditReport": "analyses.relink.edit",
    "EvalReport": "analyses.evaluation",
    "Explanations": "rules.explanations",
    "ImportReport": "analyses.importing",
    "RelinkReport": "analyses.relink",
    "RepairReport": "analyses.repair",
    "ReplayReport": "analyses.replay.report",
    "SavedSplit": "analyses.splits.save",
    "Summary": "analyses.summary",
    "TriageReport": "analyses.triage",
    "rule": "rules",
    "Audit": "rules",
    "NotChecked": "rules",
    "Subject": "rules.rule",
    "Storage": "sources.dataset.storage",
    "RowFile": "sources.dataset.row_file",
    "as_column": "sources.dataset.row_file",
    "Info": "sources.dataset.info",
    "Feature": "sources.dataset.info",
    "ProvenanceSource": "sources.provenance.source",
    "run_records": "sources.provenance.source",
    "ImportKind": "sources.importing.kind",
    "ImportRequest": "sources.importing.kind",
    "SourceRecords": "sources.source_records",
    "attempt_table": "sources.source_records",
    "Declaration": "sources.source_records",
    "Grouping": "sources.source_records",
}


def __dir__() -> list[str]:
    return list(_MODULES)


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
