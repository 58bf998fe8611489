"""The episode and task lists under `meta/`, joined with the rows that are really there."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from dr_audit.audit.sources.dataset.files import FileFault, diagnose
from dr_audit.audit.sources.dataset.info import Info
from dr_audit.audit.sources.dataset.rows import READ_ERRORS, RowSpan
from dr_audit.audit.sources.dataset.storage import Storage

Entry = dict[str, Any]


@dataclass(frozen=True, slots=True)
class VideoWindow:
    """An episode's part of a video file, in seconds. In v2 it has the whole file, and `end` is None."""

    path: str
    start: float = 0.0
    end: float | None = None


@dataclass(frozen=True, slots=True)
class Episode:
    index: int
    task: str | None
    rows: RowSpan | None
    """Where its rows were found, if anywhere."""
    videos: dict[str, VideoWindow]
    """By camera key. A camera that the metadata does not place is absent."""
    listed: bool
    """Whether the metadata lists it. The rest is what the metadata says, true or not."""
    declared_length: int | None
    declared_file: str | None
    declared_range: tuple[int, int] | None

    @property
    def length(self) -> int:
        return self.rows.count if self.rows else self.declared_length or 0


class Listing:
    """What the metadata says about episodes and tasks, in file order."""

    def __init__(self, storage: Storage, info: Info) -> None:
        root = storage.root
        self._root, self._info = root, info
        self.faults: list[FileFault] = []
        self.entries: list[Entry] = []
        if info.is_v3:
            paths = sorted(
                path.relative_to(root).as_posix() for path in root.glob("meta/episodes/*/*.parquet")
            )
            self.entries = self._read(
                paths or ["meta/episodes/chunk-000/file-000.parquet"], "episode_index", _parquet
            )
            self.task_entries = self._read(["meta/tasks.parquet"], "task_index", _parquet)
        elif info.is_lerobot:
            self.entries = self._read(["meta/episodes.jsonl"], "episode_index", json_lines)
            self.task_entries = self._read(["meta/tasks.jsonl"], "task_index", json_lines)
        else:
            self.task_entries = [{"task_index": n, "task": task} for n, task in storage.read_tasks().items()]
        self.tasks: dict[int, str] = {
            entry["task_index"]: str(entry.get("task", entry.get("__index_level_0__", "")))
            for entry in self.task_entries
        }

    def episodes(self, spans: dict[int, list[RowSpan]]) -> dict[int, Episode]:
        """Every episode that is listed or has rows, in order."""
        entries = {entry["episode_index"]: entry for entry in reversed(self.entries)}
        return {
            index: self._episode(index, entries.get(index, {}), spans.get(index, []))
            for index in sorted(entries.keys() | spans.keys())
        }

    def _read(self, paths: list[str], key: str, parse: Callable[[Path], list[Entry]]) -> list[Entry]:
        entries = []
        for relative in paths:
            try:
                found = parse(self._root / relative)
                if not all(isinstance(entry, dict) and _count(entry.get(key)) is not None for entry in found):
                    raise ValueError(f"an entry has no valid {key}")
                entries += [entry | {key: int(entry[key])} for entry in found]
            except (*READ_ERRORS, RecursionError) as error:
                # LeRobot writes these files with the first episode.
                if self._info.total_episodes != 0:
                    self.faults.append(diagnose(self._root, relative, error))
        return entries

    def _episode(self, index: int, entry: Entry, spans: list[RowSpan]) -> Episode:
        declared_file = self._path(self._info.data_path, index, entry, "data/")
        rows = max(spans, key=lambda span: (span.path == declared_file, span.count), default=None)
        first, stop = _count(entry.get("dataset_from_index")), _count(entry.get("dataset_to_index"))
        windows = {c.key: self._window(c.key, index, entry) for c in self._info.cameras if c.is_video}
        return Episode(
            index=index,
            task=self._task(entry, rows),
            rows=rows,
            videos={key: window for key, window in windows.items() if window},
            listed=bool(entry) or not self._info.is_lerobot,
            declared_length=_count(entry.get("length")),
            declared_file=declared_file,
            declared_range=None if first is None or stop is None else (first, stop),
        )

    def _task(self, entry: Entry, rows: RowSpan | None) -> str | None:
        tasks = entry.get("tasks")
        first = tasks[0] if isinstance(tasks, list) and tasks else tasks
        if isinstance(first, str):
            return first
        return None if rows is None or rows.task_index is None else self.tasks.get(rows.task_index)

    def _window(self, key: str, index: int, entry: Entry) -> VideoWindow | None:
        prefix = f"videos/{key}/"
        path = self._path(self._info.video_path, index, entry, prefix, video_key=key)
        if path is None or not self._info.is_v3:
            return VideoWindow(path) if path else None
        start, end = (
            _finite(entry.get(f"{prefix}from_timestamp")),
            _finite(entry.get(f"{prefix}to_timestamp")),
        )
        return None if start is None or end is None else VideoWindow(path, start, end)

    def _path(
        self, template: str | None, index: int, entry: Entry, prefix: str, video_key: str = ""
    ) -> str | None:
        numbers = {
            "episode_index": index,
            "episode_chunk": index // self._info.chunks_size,
            "chunk_index": _count(entry.get(f"{prefix}chunk_index")),
            "file_index": _count(entry.get(f"{prefix}file_index")),
        }
        known = {name: number for name, number in numbers.items() if number is not None}
        try:
            return template.format(video_key=video_key, **known) if template else None
        except KeyError:
            return None


def _parquet(path: Path) -> list[Entry]:
    with pq.ParquetFile(path) as file:
        # The hundred or so statistics columns are most of the file.
        names = [name for name in file.schema_arrow.names if not name.startswith("stats/")]
        entries: list[Entry] = file.read(names).to_pylist()
    return entries


def json_lines(path: Path) -> list[Entry]:
    with path.open(encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def _finite(value: object) -> float | None:
    return (
        float(value)
        if isinstance(value, int | float) and abs(value) < 2**63 and math.isfinite(value)
        else None
    )


def _count(value: object) -> int | None:
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return int(value) if 0 <= value < 2**63 else None
    return None
