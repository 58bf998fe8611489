"""Isaac Lab Arena's episode results: one file, or a folder with a file for each rank or rebuild."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.sources.rollouts.log import Log, LogFormat, LogRequest
from dr_audit.audit.sources.rollouts.rows import has_keys, joined, logs_of
from dr_audit.audit.sources.tables import Table, read_table

_FILES = "episode_results_r*.jsonl"
_FACTORS = "variations."


class Arena(LogFormat):
    name = "Isaac Lab Arena's results"

    def recognizes(self, path: Path) -> bool:
        return any(has_keys(file, "episode_in_env") for file in _files(path))

    def read(self, request: LogRequest) -> Iterator[Log]:
        """Its seed is the run's, and its ids hold within one file. Only the variations identify a case."""
        table = joined([_table(file) for file in _files(request.path)])
        task = "language_instruction" if "language_instruction" in table.cells else "job_name"
        roles = {"outcome": "success", "frame_count": "episode_length", "task": task, "scene": "rebuild"}
        draws = {name.removeprefix(_FACTORS): name for name in table.cells if name.startswith(_FACTORS)}
        if task != "job_name" and "job_name" in table.cells:
            draws["job_name"] = "job_name"
        return logs_of(request.path, table, roles, draws, "isaac-lab-arena")


def _files(path: Path) -> list[Path]:
    return sorted(file for file in path.glob(_FILES) if file.stat().st_size) if path.is_dir() else [path]


def _table(file: Path) -> Table:
    try:
        table = read_table(file)
    except UnreadableError as error:
        raise UnreadableError(f"in {file.name}, {error}") from error
    rebuild = {"rebuild": pa.repeat(file.stem, len(table))} if "_rebuild" in file.stem else {}
    return replace(
        table, cells={**table.cells, **rebuild}, places=[f"{file.name}, {at}" for at in table.places]
    )
