"""Joining the files of single episodes into files as large as LeRobot's own.

LeRobot reads the rows of all files end to end, and finds a frame or an episode by its position. Only the last
files are ever joined, into the first of them: until the others are gone, their rows lie past the end.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dr_audit.recorder.videos import join, outline
from dr_audit.schemas.changes import RECORDING_DIR, Change

# An episode's row of `meta/episodes`, without its statistics.
Listed = dict[str, Any]

# A kind of file is named as in the columns that point to it.
DATA, EPISODES = "data", "meta/episodes"
_EPISODES_PATH = "meta/episodes/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
_MB = 2**20


def listed_in(path: Path) -> list[Listed]:
    with pq.ParquetFile(path) as file:
        names = [name for name in file.schema_arrow.names if not name.startswith("stats/")]
        rows: list[Listed] = file.read(names).to_pylist()
    return rows


class Packer:
    """Knows the loose episodes, which have files to themselves. `meta` is LeRobot's metadata."""

    def __init__(self, root: Path, meta: Any) -> None:
        self._root, self._meta = root, meta
        self.video_kinds = [f"videos/{key}" for key in meta.video_keys]
        self._kinds = [*self.video_kinds, DATA, EPISODES]
        self._loose: list[Listed] = []
        self._sizes: Counter[str] = Counter()
        self._packed: Listed | None = None
        """The last episode that this run packed. Its files take more, while they have room."""

    def path(self, kind: str, episode: Listed) -> str:
        template = {DATA: self._meta.data_path, EPISODES: _EPISODES_PATH}.get(kind, self._meta.video_path)
        place = {name: episode[f"{kind}/{name}"] for name in ("chunk_index", "file_index")}
        return str(template.format(video_key=kind.removeprefix("videos/"), **place))

    def adopt(self, episodes: Sequence[Listed]) -> None:
        """Take over the loose episodes that a killed run left at the end of the dataset."""
        sharing = Counter(self.path(kind, episode) for episode in episodes for kind in self._kinds)
        for episode in reversed(episodes):
            paths = [self.path(kind, episode) for kind in self._kinds]
            if self.is_due or not all(sharing[p] == 1 and (self._root / p).is_file() for p in paths):
                break
            self.add(episode)
        self._loose.reverse()

    def add(self, episode: Listed) -> None:
        self._loose.append(episode)
        self._sizes.update({kind: self._size(kind, episode) for kind in self._kinds})

    @property
    def is_due(self) -> bool:
        """Whether one more episode would be too much for some file."""
        return any(size + size / len(self._loose) > self._limit(kind) for kind, size in self._sizes.items())

    def pack(self) -> list[Listed]:
        """Join the loose episodes' files, and return their new rows. If that fails, they stay as they are."""
        loose, packed, sizes = self._loose, self._packed, self._sizes
        self._loose, self._packed, self._sizes = [], None, Counter()
        if not loose:
            return []
        moved = [dict(episode) for episode in loose]
        change, groups = Change(self._root, RECORDING_DIR / "pack"), []
        try:
            for kind in self._kinds:
                has_room = packed and self._size(kind, packed) + sizes[kind] <= self._limit(kind)
                episodes = [dict(packed), *moved] if packed and has_room else moved
                if kind in self.video_kinds:
                    groups += self._join_videos(change, kind, episodes)
                else:
                    groups.append(self._join_tables(change, kind, episodes, moved))
            put = [first for first, *_ in groups if (change.new / first).exists()]
            change.apply(put, [path for _, *rest in reversed(groups) for path in reversed(rest)])
        finally:
            change.discard()
        self._packed = moved[-1]
        return moved

    def _join_videos(self, change: Change, kind: str, episodes: list[Listed]) -> list[list[str]]:
        groups = []
        outlined = [(episode, outline(self._root / self.path(kind, episode))) for episode in episodes]
        for _, alike in groupby(outlined, key=lambda pair: pair[1].encoding):
            members, outlines = zip(*alike, strict=True)
            if len(members) == 1:
                continue
            paths = self._point_to_first(kind, members)
            parts = [(self._root / path, part) for path, part in zip(paths, outlines, strict=True)]
            for episode, start in zip(members, join(parts, change.draft(paths[0])), strict=True):
                episode[f"{kind}/from_timestamp"] += start
                episode[f"{kind}/to_timestamp"] += start
            groups.append(paths)
        return groups

    def _join_tables(
        self, change: Change, kind: str, episodes: list[Listed], moved: list[Listed]
    ) -> list[str]:
        paths = self._point_to_first(kind, episodes)
        if kind == EPISODES:
            self._write_listing([self._root / path for path in paths], moved, change.draft(paths[0]))
        elif len(paths) > 1:
            self._write_rows([self._root / path for path in paths], change.draft(paths[0]))
        return paths

    def _point_to_first(self, kind: str, episodes: Sequence[Listed]) -> list[str]:
        """Returns the files that the episodes were in."""
        paths = [self.path(kind, episode) for episode in episodes]
        place = {name: episodes[0][name] for name in (f"{kind}/chunk_index", f"{kind}/file_index")}
        for episode in episodes:
            episode.update(place)
        return paths

    @staticmethod
    def _write_rows(sources: list[Path], target: Path) -> None:
        """A row group for each episode, as LeRobot writes."""
        with pq.ParquetWriter(target, pq.read_schema(sources[0])) as writer:
            for source in sources:
                with pq.ParquetFile(source) as file:
                    for group in range(file.num_row_groups):
                        writer.write_table(file.read_row_group(group))

    @staticmethod
    def _write_listing(sources: list[Path], moved: list[Listed], target: Path) -> None:
        table = pa.concat_tables(
            [pq.ParquetFile(path).read() for path in sources], promote_options="permissive"
        )
        for place, field in enumerate(table.schema):
            if field.name in moved[0]:
                values = table[place][: -len(moved)].to_pylist() + [episode[field.name] for episode in moved]
                table = table.set_column(place, field, pa.array(values, field.type))
        pq.write_table(table, target)

    def _size(self, kind: str, episode: Listed) -> int:
        return (self._root / self.path(kind, episode)).stat().st_size

    def _limit(self, kind: str) -> float:
        meta = self._meta
        return (
            float(meta.video_files_size_in_mb if kind in self.video_kinds else meta.data_files_size_in_mb)
            * _MB
        )
