"""Numbers attempts and writes them down. One attempt is a batch of one."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from dr_audit.recorder.declarations import Column, Declarations
from dr_audit.recorder.draws import Block, Draws, Entry, Values, to_rows
from dr_audit.recorder.fields import Groups, blank_row, checked, set_fields
from dr_audit.recorder.journal import Journals
from dr_audit.recorder.problems import Problems
from dr_audit.schemas import APPEARANCE, Attempt, Draw, Group, Parameter
from dr_audit.schemas.arrow import arrow_schema, to_table
from dr_audit.schemas.store import write_record

UNFINISHED = "stopped before it had an outcome"


@dataclass(frozen=True)
class _Build:
    group: Groups | None
    draws: dict[str, Column]
    read_back: dict[str, Column]


class Ledger:
    def __init__(self, journals: Journals, declarations: Declarations, next_index: int) -> None:
        self.problems = Problems()
        self.draws = Draws(declarations, self.problems)
        self.next_index = next_index
        self._writer: int | None = os.getpid()
        self._journals, self._declarations = journals, declarations
        self._blank = blank_row(journals.folder.name)
        self._row_type = pa.struct(arrow_schema(Attempt))
        self._used: list[range] = []
        self._builds: dict[str, _Build] = {}
        self._staged: tuple[str, list[Entry]] | None = None

    @property
    def closed(self) -> bool:
        """In a forked child it always is."""
        return self._writer != os.getpid()

    def close(self) -> None:
        self._writer = None

    def build(self, draws: Values | None, read_back: Values | None, group: Group | None) -> None:
        build = _Build(group, self.draws.columns(draws, None), self.draws.columns(read_back, None))
        self._builds[getattr(group, "name", APPEARANCE)] = build

    @contextmanager
    def staged(self, stage: str) -> Iterator[list[Entry]]:
        started: list[Entry] = []
        self._staged = staged = stage, started
        try:
            yield started
        finally:
            if self._staged is staged:
                self._staged = None

    def new_entries(self, count: int, first_index: Any = None) -> list[Entry]:
        """Raises OSError on a disk that still refuses earlier rows: better to stop than to run unrecorded."""
        if self.closed:
            raise RuntimeError("this recorder is closed, or belongs to another process")
        self._journals.flush()
        first = self.next_index
        if first_index is not None:
            with self.problems.tolerating("the attempt index given"):
                (wanted,) = checked(Attempt, "attempt_index", first_index, 1)
                if any(wanted in used for used in self._used):
                    raise ValueError(
                        f"this run already has an attempt {wanted}; it is attempt {first} instead"
                    )
                first = wanted
        joined = self._used and self._used[-1].stop == first
        self._used.append(range(self._used.pop().start if joined else first, first + count))
        self.next_index = max(self.next_index, first + count)
        return [Entry({**self._blank, "attempt_index": index}) for index in range(first, first + count)]

    def describe(
        self,
        entries: Sequence[Entry],
        fields: Mapping[str, Any],
        draws: dict[str, Column],
        read_back: dict[str, Column],
        buckets: Values | None,
    ) -> None:
        """Give new attempts their fields and first draws, and those of the builds in force."""
        for build in self._builds.values():
            self.set(entries, groups=build.group)
            draws = {name: column * len(entries) for name, column in build.draws.items()} | draws
            read_back = {name: column * len(entries) for name, column in build.read_back.items()} | read_back
        self.set(entries, **fields)
        if self._staged:
            stage, started = self._staged
            self.set(entries, stage=stage)
            started += entries
        self.add_draws(entries, self.draws.drawn(entries, draws, read_back, buckets, now=0))

    def set(self, entries: Sequence[Entry], **fields: Any) -> None:
        set_fields([entry.row for entry in entries], fields, self.problems)

    def add_draws(self, entries: Sequence[Entry], block: Block) -> None:
        if block:
            self._journals.add(Draw, to_rows(entries, block))

    def write(self, entries: Sequence[Entry] = ()) -> None:
        """Put the added draws on disk, and then those of these attempts that have changed."""
        if self.closed:
            self.problems.report("closed", "a change made after the recorder closed was not recorded")
            return
        if changed := [entry for entry in entries if entry.row != entry.written]:
            rows = pa.array([entry.row for entry in changed], self._row_type)
            self._journals.add(Attempt, pa.RecordBatch.from_struct_array(rows))
            for entry in changed:
                entry.written = entry.row.copy()
        try:
            if self._declarations.changed:
                parameters = to_table(Parameter, self._declarations.records())
                write_record(self._journals.folder, Parameter, parameters)
                self._declarations.changed = False
            self._journals.flush()
        except OSError as error:
            self.problems.report("disk", f"provenance is held in memory until the disk takes it: {error}")
