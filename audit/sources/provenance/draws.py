"""The draws of all runs, as pieces of bounded size. Those of a large run stay on disk."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dr_audit.audit.foundation.arrays import Integers, is_unbroken, places
from dr_audit.audit.foundation.work import in_parallel
from dr_audit.audit.sources.streamed import Streamed
from dr_audit.schemas import Draw
from dr_audit.schemas.arrow import arrow_schema
from dr_audit.schemas.parquet import in_few_chunks
from dr_audit.schemas.store import RunRecords

_PIECE_ROWS = 2**20


@dataclass(frozen=True, eq=False)
class Piece:
    read: Callable[[], pa.Table]
    count: int
    names: list[str]
    """The parameters that it has draws of."""
    first: int
    last: int
    """The least and the greatest of its attempts."""

    @classmethod
    def of(cls, table: pa.Table, read: Callable[[], pa.Table], attempt: str = "attempt_index") -> "Piece":
        """The table is not kept: `read` gives it again."""
        chunks = table["parameter"].dictionary_encode().unify_dictionaries().chunks
        first, last = (end or 0 for end in pc.min_max(table[attempt]).as_py().values())
        return cls(read, len(table), chunks[0].dictionary.to_pylist() if chunks else [], first, last)


@dataclass(frozen=True)
class LargeRun(RunRecords):
    """Its draws are not in `draws`, but on disk."""

    pieces: list[Piece] = field(default_factory=list)

    def whole(self) -> RunRecords:
        draws = pa.concat_tables([_encoded(piece.read()) for piece in self.pieces] or [self.draws])
        return RunRecords(self.run, self.parameters, self.attempts, draws)


class Draws:
    """A table of them has the column `attempt` too, and `parameter` as a dictionary."""

    def __init__(self, runs: Sequence[RunRecords], numbers: Integers) -> None:
        """`numbers` has the `attempt` of each attempt of these runs."""
        self._empty = _numbered(arrow_schema(Draw).empty_table(), numbers[:0], numbers[:0])
        own = np.split(numbers, np.cumsum([len(records.attempts) for records in runs]))
        numbered = list(zip(runs, own, strict=False))
        large = [(records, numbers) for records, numbers in numbered if isinstance(records, LargeRun)]
        self._is_on_disk = bool(large)
        self._pieces = sorted([*_in_memory(numbered), *_on_disk(large)], key=lambda piece: piece.first)
        self._recent = lru_cache(1)(lambda piece: piece.read())
        self.names = list(dict.fromkeys(name for piece in self._pieces for name in piece.names))
        """The parameters that have draws."""

    def __len__(self) -> int:
        return sum(piece.count for piece in self._pieces)

    def for_queries(self) -> pa.Table | Streamed:
        if self._is_on_disk:
            return Streamed(self._empty.schema, lambda _: in_parallel(lambda p: p.read(), self._pieces))
        return self._joined(piece.read() for piece in self._pieces)

    def coded(self, codes: Mapping[str, int], columns: list[str]) -> Iterator[tuple[NDArray[Any], pa.Table]]:
        """Piece by piece, these columns of these parameters' draws, each with its parameter's code."""

        def read(piece: Piece) -> tuple[NDArray[Any], pa.Table]:
            table = piece.read()
            parameter, table = table["parameter"].combine_chunks(), table.select(columns)
            known = np.array([codes.get(name, -1) for name in parameter.dictionary.to_pylist()], np.int32)
            own = known.take(parameter.indices.to_numpy())
            return (own, table) if known.min() >= 0 else (own[own >= 0], table.filter(own >= 0))

        return in_parallel(read, [p for p in self._pieces if not codes.keys().isdisjoint(p.names)])

    def of_parameters(self, names: Collection[str], columns: list[str]) -> pa.Table:
        pieces = (table for _, table in self.coded(dict.fromkeys(names, 0), columns))
        return pa.concat_tables([self._empty.select(columns), *pieces])

    def of_attempt(self, attempt: int) -> pa.Table:
        """Draws are stored roughly in order, so few of the pieces need a look."""
        near = (self._recent(piece) for piece in self._pieces if piece.first <= attempt <= piece.last)
        return self._joined(table.filter(pc.equal(table["attempt"], attempt)) for table in near)

    def _joined(self, tables: Iterator[pa.Table]) -> pa.Table:
        return pa.concat_tables(list(tables) or [self._empty])


def of_attempts(draws: pa.Table, indices: Integers) -> pa.Table:
    """A kill can fall between writing an attempt's draws and writing the attempt. `indices` rise."""
    if all(_among(indices, chunk.to_numpy()) for chunk in draws["attempt_index"].chunks):
        return draws
    draws = draws.filter(pc.field("attempt_index").isin(pa.array(indices)))
    return draws.cast(arrow_schema(Draw))  # the dictionary may now hold names without draws


def _among(rising: Integers, wanted: Integers) -> bool:
    if len(wanted) and is_unbroken(rising):
        return bool(rising[0] <= wanted.min() and wanted.max() <= rising[-1])
    return bool(np.isin(wanted, rising).all())


def _in_memory(runs: list[tuple[RunRecords, Integers]]) -> Iterator[Piece]:
    tables = [_numbered(r.draws, r.attempts["attempt_index"].to_numpy(), numbers) for r, numbers in runs]
    if not tables:
        return
    table = in_few_chunks(pa.concat_tables(tables).unify_dictionaries())
    for start in range(0, len(table), _PIECE_ROWS):
        read = partial(table.slice, start, _PIECE_ROWS)
        yield Piece.of(read(), read, "attempt")


def _on_disk(runs: list[tuple[LargeRun, Integers]]) -> Iterator[Piece]:
    def read(piece: Piece, indices: Integers, numbers: Integers) -> pa.Table:
        return _numbered(piece.read(), indices, numbers)

    for records, numbers in runs:
        indices = records.attempts["attempt_index"].to_numpy()
        if np.array_equal(indices, numbers):
            indices = numbers
        for piece in (piece for piece in records.pieces if piece.count):
            first, last = numbers[places(indices, np.array([piece.first, piece.last]))]
            yield replace(piece, read=partial(read, piece, indices, numbers), first=first, last=last)


def _numbered(draws: pa.Table, indices: Integers, numbers: Integers) -> pa.Table:
    attempt = draws["attempt_index"]
    if indices is not numbers and not np.array_equal(indices, numbers):
        attempt = pa.array(numbers[places(indices, attempt.to_numpy())])
    return _encoded(draws).append_column("attempt", attempt)


def _encoded(draws: pa.Table) -> pa.Table:
    position = draws.column_names.index("parameter")
    return draws.set_column(position, "parameter", draws["parameter"].dictionary_encode())
