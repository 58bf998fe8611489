"""From a table with a row for each rollout to logs. Formats that write such rows share this."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.text import some
from dr_audit.audit.sources.dataset.files import inside
from dr_audit.audit.sources.rollouts.log import Log
from dr_audit.audit.sources.source_records import Grouping, SourceRecords
from dr_audit.audit.sources.tables import Table, table_records
from dr_audit.schemas.arrow import with_columns

# LIBERO-plus names a case after its base task and the perturbation.
_PERTURBATION = r"[_ ](table|tb|light|language|view|initstate|noise|add|level)[_ ]?\d.*$"
_NO_ERROR = pa.array(["0", "0.0", "false", "no"])
_GLANCE = 2**16


def has_keys(path: Path, *keys: str) -> bool:
    """Whether a JSON file starts with all these keys. They are patterns."""
    if not path.is_file() or path.suffix.lower() not in (".json", ".jsonl"):
        return False
    with path.open("rb") as file:
        start = file.read(_GLANCE)
    return all(re.search(rf'"({key})"\s*:'.encode(), start) for key in keys)


def joined(tables: Sequence[Table]) -> Table:
    names = dict.fromkeys(name for table in tables for name in table.cells)
    cells = {
        name: pa.concat_arrays([table.cells.get(name, pa.nulls(len(table), pa.string())) for table in tables])
        for name in names
    }
    return Table(cells, [place for table in tables for place in table.places])


def logs_of(
    path: Path, table: Table, roles: Mapping[str, str], draws: Mapping[str, str], collector: str
) -> Iterator[Log]:
    """One for each policy and training seed. `draws` gives each drawn parameter's column.

    Roles beyond `table_records`' are policy, training_seed, case, scene, base_task, error, video.
    """
    roles = {role: column for role, column in roles.items() if column in table.cells}
    if "outcome" not in roles or not table.texts(roles["outcome"]).is_valid().true_count:
        raise UnreadableError(
            "no rollout has an outcome: it needs a column such as success, or --map outcome=COLUMN"
        )
    keys = [
        table.cells[roles[role]] if role in roles else pa.nulls(len(table), pa.string())
        for role in ("policy", "training_seed")
    ]
    numbered = pa.table([*keys, np.arange(len(table))], ["policy", "seed", "row"])
    parts = numbered.group_by(["policy", "seed"], use_threads=False).aggregate([("row", "list")])
    names = parts["policy"].unique().to_pylist()
    if names[1:] and None in names:
        table.refuse(
            roles["outcome"],
            keys[0].is_null(),
            f"belongs to none of the policies {some(filter(None, names))}",
        )
    for policy, rows in zip(parts["policy"].to_pylist(), parts["row_list"], strict=True):
        own = table if len(parts) == 1 else _taken(table, rows.values)
        yield Log(
            path,
            [_records(own, roles, draws, collector)],
            cases=own.texts(roles["case"]) if "case" in roles else None,
            videos=dict(_videos(path, own.texts(roles["video"]))) if "video" in roles else {},
            policy=policy if names[1:] else None,
            notes=table.notes,
        )


def _taken(table: Table, rows: pa.Array) -> Table:
    cells = {name: column.take(rows) for name, column in table.cells.items()}
    return replace(table, cells=cells, places=[table.places[row] for row in rows.to_numpy()])


def _records(
    table: Table, roles: Mapping[str, str], draws: Mapping[str, str], collector: str
) -> SourceRecords:
    records = table_records(
        replace(table, cells={name: table.cells[name] for name in roles.values()}), roles, collector
    )
    attempts = records.attempts
    if "error" in roles:
        said = table.texts(roles["error"])
        is_error = pc.and_(said.is_valid(), pc.invert(pc.is_in(pc.utf8_lower(said), _NO_ERROR)))
        outcome = pc.if_else(is_error, "crashed", attempts["outcome"])
        attempts = with_columns(
            attempts, outcome=outcome, failure_reason=pc.if_else(is_error, said, attempts["failure_reason"])
        )
    tasks = len(attempts["task"].unique())
    # One seed on every row of a task is the run's, unless something else tells the rows apart.
    if len(attempts["seed"].unique()) == 1 and len(attempts) > tasks:
        attempts = with_columns(attempts, seed_scope=pa.repeat("run", len(attempts)))
    shared = {
        kind: table.texts(roles[role])
        for role, kind in (("scene", "scene"), ("base_task", "base task"))
        if role in roles
    }
    if "base task" not in shared and (base := _base_tasks(table, roles)) is not None:
        shared["base task"] = base
    # The tasks are the benchmark, and no sample from something larger.
    groups = {
        kind: Grouping(label=labels)
        for kind, labels in shared.items()
        if kind != "scene" or not _follows(labels, attempts["task"])
    }
    drawn = {name: table.numbers_or_names(column) for name, column in draws.items()}
    return replace(
        records,
        attempts=attempts,
        draws={name: column for name, column in drawn.items() if column.null_count < len(column)},
        groups={**records.groups, **groups},
    )


def _follows(labels: pa.Array, tasks: pa.ChunkedArray) -> bool:
    pairs = pa.table([labels, tasks], ["label", "task"]).group_by(["label", "task"]).aggregate([])
    return len(pairs) == len(tasks.unique()) == len(labels.unique())


def _base_tasks(table: Table, roles: Mapping[str, str]) -> pa.Array | None:
    for names in (table.cells[roles[role]].dictionary_encode() for role in ("case", "task") if role in roles):
        bases = pc.replace_substring_regex(names.dictionary, _PERTURBATION, "")
        if 1 < len(bases.unique()) < len(bases):
            return bases.take(names.indices)
    return None


def _videos(log: Path, listed: pa.Array) -> Iterator[tuple[int, Path]]:
    """A path starts wherever the harness was run, so its end is looked for beside the log."""
    folder = log if log.is_dir() else log.parent
    for row in np.flatnonzero(listed.is_valid()).tolist():
        parts = re.split(r"[/\\]+", listed[row].as_py())
        for start in range(len(parts)):
            with suppress(UnreadableError, OSError, ValueError):
                if inside(folder, end := "/".join(parts[start:])).is_file():
                    yield row, Path(end)
                    break
