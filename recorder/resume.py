"""What earlier runs left behind, and putting a crashed one in order."""

import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from dr_audit.recorder.outlines import outline_runs
from dr_audit.recorder.problems import log
from dr_audit.schemas.changes import clear_recording_folder
from dr_audit.schemas.fingerprint import fingerprint
from dr_audit.schemas.locks import sole_recorder
from dr_audit.schemas.store import (
    CLIPS_DIR,
    PROVENANCE_DIR,
    DamagedFileError,
    RunRecords,
    has_journals,
    read_run,
    run_folders,
    write_run,
)


def settle_runs(root: str | os.PathLike[str]) -> list[RunRecords]:
    """Every run of a dataset, oldest first, after crashed ones are compacted. A new recorder does this too.

    An attempt that a crash left `pending` becomes `saved` if its episode's rows are readable, else `lost`.
    """
    if not (Path(root) / PROVENANCE_DIR).is_dir():
        return []
    with sole_recorder(Path(root)):
        clear_recording_folder(Path(root))
        runs = _read_runs(run_folders(Path(root)))
        crashed = {folder: records for folder, records in runs.items() if has_journals(folder)}
        runs |= _settle(Path(root), crashed)
    return sorted(runs.values(), key=lambda records: _age(records.run.started_at))


def resume_locked(root: Path) -> tuple[str | None, int]:
    """Settle crashed runs. Returns the latest run that is whole, and the next attempt's index."""
    # All are read before any is changed, so that a newer format is refused with nothing touched.
    outlines, damaged = outline_runs(root)
    for folder, error in damaged.items():
        _warn_of(folder, error)
    _settle(root, _read_runs(folder for folder, outline in outlines.items() if outline.has_journals))
    latest_first = sorted(outlines.items(), key=lambda pair: _age(pair[1].started_at))[::-1]
    whole = (each.run.run_id for folder, _ in latest_first for each in _read_runs([folder]).values())
    return next(whole, None), max((outline.next_index for outline in outlines.values()), default=0)


def _age(started: datetime | None) -> float:
    return started.timestamp() if started else 0


def _read_runs(folders: Iterable[Path]) -> dict[Path, RunRecords]:
    found = {}
    for folder in folders:
        try:
            found[folder] = read_run(folder)
        except DamagedFileError as error:
            _warn_of(folder, error)
    return found


def _warn_of(folder: Path, damage: DamagedFileError) -> None:
    log.warning("dr-audit: the earlier run %s is damaged and left as it is: %s", folder.name, damage)


def _settle(root: Path, crashed: Mapping[Path, RunRecords]) -> dict[Path, RunRecords]:
    for draft in (root / PROVENANCE_DIR).glob(".[0-9]*-*-*/"):
        shutil.rmtree(draft, ignore_errors=True)
    runs = {}
    for folder, records in crashed.items():
        runs[folder] = settled(records, readable_episodes(root, records.attempts))
        write_run(folder, runs[folder])
        for draft in (*folder.glob(".*.tmp"), *(root / CLIPS_DIR / folder.name).glob("*/.*.tmp")):
            draft.unlink()
    return runs


def settled(records: RunRecords, readable: Collection[int]) -> RunRecords:
    """Pending attempts become saved if their index is among `readable`, and else lost."""
    attempts = records.attempts
    pending = pc.equal(attempts["episode_status"], "pending")
    lost = pc.and_not(pending, pc.is_in(attempts["attempt_index"], pa.array(list(readable), pa.int64())))
    status = pc.if_else(lost, "lost", pc.if_else(pending, "saved", attempts["episode_status"]))
    episode = pc.if_else(lost, None, attempts["episode_index"])
    for name, column in {"episode_status": status, "episode_index": episode}.items():
        attempts = attempts.set_column(attempts.column_names.index(name), name, column)
    # A kill can fall between an attempt's draws and its row; that attempt never began.
    began = pc.is_in(records.draws["attempt_index"], attempts["attempt_index"])
    draws = records.draws if pc.all(began).as_py() else records.draws.filter(began)
    return RunRecords(records.run, records.parameters, attempts, draws)


def readable_episodes(root: Path, attempts: pa.Table) -> set[int]:
    """The pending attempts whose episodes can be read back with the recorded fingerprint."""
    pending = attempts.filter(pc.field("episode_status") == "pending")
    rows = pending.select(["attempt_index", "episode_index", "fingerprint"]).to_pylist()
    found = set(stored_fingerprints(root, {row["episode_index"] for row in rows})) if rows else set()
    return {row["attempt_index"] for row in rows if (row["episode_index"], row["fingerprint"]) in found}


def numeric_features(features: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """The LeRobot features that a fingerprint covers."""
    kinds = ("float", "int", "uint", "bool")
    return [name for name, feature in features.items() if feature["dtype"].startswith(kinds)]


def stored_fingerprints(root: Path, episodes: set[int]) -> Iterator[tuple[int, str]]:
    """Of those of these episodes whose rows can be read."""
    for path in sorted(root.glob("data/*/*.parquet")):
        # A file that LeRobot never closed has no footer.
        with suppress(OSError, pa.ArrowInvalid), pq.ParquetFile(path) as file:
            indices = file.read(["episode_index"])["episode_index"]
            if not (wanted := episodes & set(indices.unique().to_pylist())):
                continue
            names = numeric_features(json.loads((root / "meta/info.json").read_bytes())["features"])
            table, owners = file.read(names), indices.to_numpy()
            values = {name: _numbers(table[name]).reshape(len(table), -1) for name in table.column_names}
            order = np.argsort(owners, kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
                if (episode := int(owners[rows[0]])) in wanted:
                    yield episode, fingerprint({name: column[rows] for name, column in values.items()})


def _numbers(column: pa.ChunkedArray) -> NDArray[Any]:
    array = column.combine_chunks()
    array = array.storage if isinstance(array, pa.ExtensionArray) else array
    while pa.types.is_nested(array.type):
        array = array.flatten()
    return np.asarray(array.to_numpy(zero_copy_only=False))
