"""Reading a Lance table, which is a folder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from dr_audit.audit.foundation.extras import import_extra
from dr_audit.audit.sources.dataset.files import escapes
from dr_audit.audit.sources.dataset.row_file import RowFile

_TAKEN_AT_ONCE = 256


@contextmanager
def lance_errors() -> Iterator[None]:
    """Damage reaches Python as any of several errors, or as a panic of the Rust library."""
    try:
        yield
    except BaseException as error:
        if isinstance(error, RuntimeError | OSError | ValueError) or type(error).__name__ == "PanicException":
            # What follows is a place in the library's source.
            raise ValueError(str(error).partition(", /")[0].partition(", location:")[0]) from error
        raise


def open_table(path: Path) -> Any:
    lance = import_extra("lance", "lance", "Lance storage")
    with lance_errors():
        table = lance.dataset(path)
        files = [file.path for fragment in table.get_fragments() for file in fragment.data_files()]
        if table.base_paths() or any(map(escapes, files)):
            raise ValueError("it keeps its data outside its own folder")
    return table


class LanceRows(RowFile):
    """Lance allows no dot in a name. `name_of` gives a column its own name back, or None to hide it."""

    def __init__(self, path: Path, name_of: Callable[[str], str | None]) -> None:
        self._table = open_table(path)
        with lance_errors():
            fields, count = list(self._table.schema), self._table.count_rows()
        named = {name: field for field in fields if (name := name_of(field.name))}
        self._stored = {name: field.name for name, field in named.items()}
        super().__init__(pa.schema([field.with_name(name) for name, field in named.items()]), count)

    def read(self, start: int, stop: int, columns: list[str]) -> pa.Table:
        if not columns or start == stop:
            return self.schema.empty_table().select(columns)
        with lance_errors():
            table = self._table.to_table([self._stored[n] for n in columns], offset=start, limit=stop - start)
        return table.rename_columns(columns)

    def cells(self, column: str, rows: Sequence[int]) -> Iterator[tuple[int, pa.Scalar]]:
        for part in (rows[at : at + _TAKEN_AT_ONCE] for at in range(0, len(rows), _TAKEN_AT_ONCE)):
            with lance_errors():
                taken = self._table.take(list(part), [self._stored[column]])
            yield from zip(part, taken.column(0), strict=True)
