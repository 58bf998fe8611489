"""Which episodes are whole: listed, with their rows and their videos. Everything else a crash left behind."""

import errno
import os
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import named
from dr_audit.audit.sources.dataset.episodes import Entry
from dr_audit.audit.sources.dataset.files import FileFault, diagnose, file_fault
from dr_audit.audit.sources.dataset.info import Info
from dr_audit.audit.sources.dataset.rows import READ_ERRORS

DATA, EPISODES = "data", "meta/episodes"


class BeyondRepairError(AuditError):
    def __init__(self, root: Path, reason: object) -> None:
        super().__init__(f"{root} was not changed, since no crash explains this: {reason}")


@dataclass(frozen=True)
class Block:
    """The rows that one save wrote."""

    path: str
    start: int
    length: int
    episode: int
    first_index: int
    first_task: int


@dataclass(frozen=True)
class Whole:
    """An episode that stays, with its place in the listing and in the rows."""

    listing: str
    row: int
    entry: Entry
    block: Block
    videos: list[str]


class Survey:
    """Raises BeyondRepairError for other damage, such as a missing file."""

    def __init__(self, root: Path, info: Info) -> None:
        self.root, self.info = root, info
        self.faults: dict[str, FileFault] = {}
        self.blocks: dict[str, list[Block]] = {}
        self.entries: dict[str, list[Entry]] = {}
        for path in self.files(f"{DATA}/*/*.parquet"):
            if (rows := self._read(path, ["episode_index", "index", "task_index"])) is not None:
                self.blocks[path] = _blocks(path, rows)
        for path in self.files(f"{EPISODES}/*/*.parquet"):
            if (rows := self._read(path)) is not None:
                self.entries[path] = rows.to_pylist()
        self.kept = [whole for place in self._listed() if (whole := self._whole(*place))]
        blocks = pairwise(whole.block for whole in self.kept)
        if any(a.episode > b.episode or (a.path, a.start) > (b.path, b.start) for a, b in blocks):
            raise BeyondRepairError(root, "its episodes are stored out of order")
        self.listed: set[int] = {e["episode_index"] for entries in self.entries.values() for e in entries}
        counted = {episode for episode in self._blocks_of if episode < (info.total_episodes or 0)}
        # A kill that costs the listing also leaves a file unfinished.
        if (unlisted := counted - self.listed) and not self.faults:
            reason = f"{EPISODES}/ does not list {named('episode', unlisted)}. Download or copy it again."
            raise BeyondRepairError(root, reason)

    def files(self, pattern: str) -> list[str]:
        return sorted(path.relative_to(self.root).as_posix() for path in self.root.glob(pattern))

    def path(self, template: str | None, entry: Entry, prefix: str, **fields: Any) -> str:
        place = {name: entry[f"{prefix}/{name}"] for name in ("chunk_index", "file_index")}
        return (template or "").format(**place, **fields)

    def _read(self, path: str, columns: list[str] | None = None) -> pa.Table | None:
        try:
            with pq.ParquetFile(self.root / path) as file:
                return file.read(
                    columns or [n for n in file.schema_arrow.names if not n.startswith("stats/")]
                )
        except READ_ERRORS as error:
            self._note(diagnose(self.root, path, error))
            return None

    def _note(self, fault: FileFault) -> None:
        if fault.kind not in ("file-unfinished", "file-unreadable") or fault.detail == os.strerror(
            errno.EACCES
        ):
            raise BeyondRepairError(self.root, f"{fault}. {fault.remedy}")
        self.faults[fault.path] = fault

    def _listed(self) -> list[tuple[str, int, Entry]]:
        found: dict[int, tuple[str, int, Entry]] = {}
        for path, entries in self.entries.items():
            for row, entry in enumerate(entries):
                # A number is used again by the save after one that was cut off. Otherwise this is a copy.
                earlier = found.get(entry["episode_index"])
                if earlier is None or earlier[2]["dataset_from_index"] != entry["dataset_from_index"]:
                    found[entry["episode_index"]] = path, row, entry
        return list(found.values())

    @cached_property
    def _blocks_of(self) -> dict[int, list[Block]]:
        found = defaultdict(list)
        for blocks in self.blocks.values():
            for block in blocks:
                found[block.episode].append(block)
        return found

    def _whole(self, listing: str, row: int, entry: Entry) -> Whole | None:
        info, episode = self.info, entry["episode_index"]
        declared = self.path(info.data_path, entry, DATA)
        keys = [camera.key for camera in info.cameras if camera.is_video]
        videos = [self.path(info.video_path, entry, f"videos/{key}", video_key=key) for key in keys]
        if declared in self.faults:
            return None
        for video in videos:
            if fault := self.faults.get(video) or file_fault(self.root, video):
                self._note(fault)
                return None
        fitting = [block for block in self._blocks_of[episode] if block.length == entry["length"]]
        # Of several in one file, all but the last are from saves that were cut off.
        chosen = [block for block in fitting if block.path == declared][-1:] or fitting
        if len(chosen) != 1:
            if fault := file_fault(self.root, declared):
                self._note(fault)
            raise BeyondRepairError(
                self.root, f"{declared} lacks the rows that {listing} gives episode {episode}"
            )
        return Whole(listing, row, entry, chosen[0], videos)


def _blocks(path: str, rows: pa.Table) -> list[Block]:
    episode, index, task = (rows[name].to_numpy() for name in ("episode_index", "index", "task_index"))
    starts = np.flatnonzero((np.diff(episode) != 0) | (np.diff(index) <= 0)) + 1
    return [
        Block(path, start, stop - start, int(episode[start]), int(index[start]), int(task[start]))
        for start, stop in pairwise([0, *starts.tolist(), len(rows)])
        if stop > start
    ]
