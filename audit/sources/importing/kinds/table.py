"""A table with a row for each attempt, from any simulator."""

import re
from collections.abc import Iterator
from pathlib import Path

from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.importing.kind import ImportKind, ImportRequest
from dr_audit.audit.sources.source_records import SourceRecords
from dr_audit.audit.sources.tables import TABLE_SUFFIXES, find_roles, read_table, table_records

_GLANCE_BYTES = 2**17
_NAMES_EPISODES = re.compile(rb"episode(?!s)|\bep(_idx)?\b", re.IGNORECASE)
_LEROBOTS_OWN = re.compile(r"meta/(info|modality|tasks|episodes|\w*stats\w*)\.\w+")


class TableKind(ImportKind):
    name = "table"
    takes_roles = True
    is_general = True

    def recognizes(self, source: Path) -> bool:
        return source.suffix.lower() in TABLE_SUFFIXES and source.is_file()

    def seems_to_describe(self, source: Path, dataset: Dataset) -> bool:
        is_inside = source.is_relative_to(dataset.root)
        if not self.recognizes(source) or (
            is_inside and _LEROBOTS_OWN.fullmatch(source.relative_to(dataset.root).as_posix())
        ):
            return False
        is_its_own = is_inside or dataset.root.name in source.stem
        size = source.stat().st_size
        with source.open("rb") as file:
            if source.suffix == ".parquet":  # which names its columns at its end
                file.seek(max(size - _GLANCE_BYTES, 0))
            if not _NAMES_EPISODES.search(file.read(_GLANCE_BYTES)):
                return False
        if size > _GLANCE_BYTES:
            return is_its_own
        table = read_table(source)
        roles = find_roles(table, {})
        if "episode_index" not in roles or len(table.cells) < 2:
            return False
        stated = set(
            table.whole_numbers(roles["episode_index"], none_below_zero=True).drop_null().to_pylist()
        )
        # A table beside it may be another dataset's, or the weights that triage wrote.
        return is_its_own or (stated == dataset.episodes.keys() and len(roles) > 1)

    def read(self, request: ImportRequest) -> Iterator[SourceRecords]:
        table = read_table(request.source)
        yield table_records(table, find_roles(table, request.roles))
