"""Keeping people's labels when an import replaces the runs that they were made on."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.analyses.importing.runs import LinkedRun
from dr_audit.audit.sources.label_files import (
    SCHEMA,
    label_paths,
    latest,
    read_labels,
    sole_writer,
    write_labels,
)

_Key = tuple[str, int]


def carry_labels(root: Path, old: Sequence[LinkedRun], new: Sequence[LinkedRun]) -> tuple[int, int]:
    """Copy each label to the same attempt in the new runs. Returns how many it could, and how many not."""
    ids = pa.array([run.records.run.run_id for run in old], pa.string())

    def stored() -> pa.Table:
        return latest([read_labels(root, path) for path in label_paths(root)])

    if not old or not len(stored().filter(pc.field("run_id").isin(ids))):
        return 0, 0
    successors = _successors(old, new)
    with sole_writer(root):
        table = stored()
        rows = table.filter(pc.field("run_id").isin(ids)).to_pylist()
        keys = [successors.get((row["run_id"], row["attempt_index"])) for row in rows]
        pairs = list(zip(rows, keys, strict=True))
        moved = [row | {"run_id": key[0], "attempt_index": key[1]} for row, key in pairs if key]
        write_labels(root, latest([table, pa.Table.from_pylist(moved, SCHEMA)]))
    labelled = [key for row, key in pairs if row["label"] or row["note"]]
    return len(labelled) - labelled.count(None), labelled.count(None)


def _successors(old: Sequence[LinkedRun], new: Sequence[LinkedRun]) -> dict[_Key, _Key]:
    """By the strongest evidence that singles out an attempt on both sides. A row's place is none."""
    found: dict[_Key, _Key] = {}
    taken: set[_Key] = set()
    for evidence in (_episodes, _seeds, _draws):
        before, after = (defaultdict[Hashable, list[_Key]](list) for _ in range(2))
        for runs, index in ((old, before), (new, after)):
            for run in runs:
                for attempt, value in evidence(run):
                    index[value].append((run.records.run.run_id, attempt))
        for value, (key, *others) in before.items():
            if not others and len(after[value]) == 1 and key not in found and after[value][0] not in taken:
                found[key] = after[value][0]
                taken.add(after[value][0])
    return found


def _known(run: LinkedRun, values: pa.Array) -> Iterator[tuple[int, Hashable]]:
    pairs = zip(run.records.attempts["attempt_index"].to_pylist(), values.to_pylist(), strict=True)
    return ((attempt, value) for attempt, value in pairs if value is not None)


def _episodes(run: LinkedRun) -> Iterator[tuple[int, Hashable]]:
    return _known(run, run.episodes)


def _seeds(run: LinkedRun) -> Iterator[tuple[int, Hashable]]:
    return _known(run, run.records.attempts["seed"])


def _draws(run: LinkedRun) -> Iterator[tuple[int, Hashable]]:
    drawn = defaultdict(set)
    columns = run.records.draws.select(["attempt_index", "parameter", "value", "label"]).to_pydict()
    for attempt, *draw in zip(*columns.values(), strict=True):
        drawn[attempt].add(tuple(draw))
    return ((attempt, frozenset(draws)) for attempt, draws in drawn.items())
