"""A table with a row for each attempt, from any simulator."""

from collections.abc import Iterator
from pathlib import Path

from dr_audit.audit.sources.importing.kind import ImportKind, ImportRequest
from dr_audit.audit.sources.source_records import SourceRecords
from dr_audit.audit.sources.tables import TABLE_SUFFIXES, find_roles, read_table, table_records


class TableKind(ImportKind):
    name = "table"
    is_general = True

    def recognizes(self, source: Path) -> bool:
        return source.suffix.lower() in TABLE_SUFFIXES and source.is_file()

    def read(self, request: ImportRequest) -> Iterator[SourceRecords]:
        table = read_table(request.source)
        yield table_records(table, find_roles(table, request.roles))
