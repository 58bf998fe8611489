"""Reading the sources that the user named."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import first_line, suggestion
from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.importing.kind import (
    SOURCE_ERRORS,
    ImportKind,
    ImportRequest,
    import_kinds,
    kind_of,
)
from dr_audit.audit.sources.source_records import SourceRecords


@dataclass(frozen=True)
class Source:
    path: Path
    kind: ImportKind
    records: SourceRecords

    @property
    def name(self) -> str:
        return Path(os.path.abspath(self.path)).name.encode(errors="replace").decode()  # noqa: PTH100 (a link keeps its name)


def read_sources(
    paths: Iterable[Path],
    kind: str | None,
    roles: Mapping[str, str],
    dataset: Dataset | None,
    progress: Progress,
) -> list[Source]:
    kinds = import_kinds()
    if kind is not None and kind not in kinds:
        raise AuditError(f"there is no kind {kind}{suggestion(kind, kinds)}; there are {', '.join(kinds)}")
    sources: list[Source] = []
    named_once = list({path.resolve(): path for path in paths}.values())
    for done, path in enumerate(named_once):
        progress(f"Reading {path.name}", done, len(named_once))
        if not path.exists():
            raise AuditError(f"{path} does not exist")
        if not (found := kinds[kind] if kind else kind_of(path)):
            advice = (
                "save it as CSV" if path.suffix in (".xlsx", ".xls", ".ods") else "name its kind with --as"
            )
            raise AuditError(f"{path} is of none of the kinds {', '.join(kinds)}: {advice}")
        if found.describes_episodes and not (dataset and path.samefile(dataset.root)):
            raise AuditError(
                f"{found.name} are imported from the dataset itself, and {path} is not that. "
                "To carry provenance from one dataset to another, use `dr-audit relink`."
            )
        with reading(path):
            collections = [
                each for each in found.read(ImportRequest(path, dataset, roles, progress)) if len(each)
            ]
        if not collections:
            raise AuditError(f"{path} holds no attempts")
        known = {source.records.location for source in sources} - {None}
        sources += [Source(path, found, records) for records in collections if records.location not in known]
    if roles and not any(source.kind.takes_roles for source in sources):
        raise AuditError("--map names columns of a table, and none of these sources is one")
    return sources


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except SOURCE_ERRORS as error:
        reason = f"it has no {error}" if isinstance(error, KeyError) else first_line(error)
        raise AuditError(f"cannot import {path}: {reason}") from error
