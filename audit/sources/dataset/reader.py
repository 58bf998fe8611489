"""An opened dataset. Opening finds its episodes; values and videos wait until asked for."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import pyarrow as pa
from numpy.typing import NDArray

from dr_audit.audit.foundation.errors import AuditError, UnreadableError
from dr_audit.audit.foundation.text import first_line
from dr_audit.audit.foundation.work import Progress, unreported
from dr_audit.audit.sources.dataset.episodes import Episode, Listing
from dr_audit.audit.sources.dataset.files import FileFault
from dr_audit.audit.sources.dataset.hub import download, is_hub_address
from dr_audit.audit.sources.dataset.info import Camera
from dr_audit.audit.sources.dataset.locate import as_argument, locate, name_of
from dr_audit.audit.sources.dataset.rows import READ_ERRORS, RowBatch, Rows
from dr_audit.audit.sources.dataset.snapshots import not_downloaded, snapshot_of
from dr_audit.audit.sources.dataset.storage import Storage, open_storage
from dr_audit.audit.sources.streamed import Streamed
from dr_audit.schemas.fingerprint import INDEX_COLUMNS, fingerprint
from dr_audit.schemas.store import CLIPS_DIR

T = TypeVar("T")


class Dataset:
    def __init__(
        self,
        root: Path,
        storage: Storage | None = None,
        *,
        progress: Progress = unreported,
        downloads: bool = False,
        with_rows: bool = True,
    ) -> None:
        """With `downloads`, what a snapshot lacks is fetched when needed, and rows now if `with_rows`."""
        self.root, self.progress, self._downloads = root, progress, downloads
        self.storage = storage or open_storage(root)
        if with_rows:
            self.download(self.storage.row_holders(), "rows")
        try:
            self.info = self.storage.read_info()
            self.listing = Listing(self.storage, self.info)
            self.rows = Rows(self.storage, progress)
        except READ_ERRORS as error:
            raise AuditError(f"cannot read {root} as {self.storage.name}: {first_line(error)}") from error
        self.episodes: dict[int, Episode] = self.listing.episodes(self.rows.spans)

    @property
    def name(self) -> str:
        return name_of(self.root)

    @property
    def is_provenance_alone(self) -> bool:
        """The folder was written by a recorder without LeRobot, and has no episodes."""
        return not self.storage.holds_episodes

    @property
    def format_name(self) -> str:
        """Such as `LeRobot v3.0`."""
        return self.storage.name + f" {self.info.codebase_version}" * self.info.is_lerobot

    @property
    def argument(self) -> str:
        """Its folder for a printed command."""
        return as_argument(self.root)

    @property
    def cameras(self) -> list[Camera]:
        return self.info.cameras

    @cached_property
    def value_columns(self) -> list[str]:
        """Every column of the rows except the cameras."""
        names = dict.fromkeys(name for schema in self.rows.schemas.values() for name in schema.names)
        cameras = {camera.key for camera in self.cameras}
        return [name for name in names if name not in cameras]

    def for_queries(self) -> Streamed | pa.Table:
        """The value columns of every row, for SQL. Nothing is read until a query runs."""
        schemas = self.rows.schemas
        if not schemas:
            return pa.schema({"episode_index": pa.int64(), "frame_index": pa.int64()}).empty_table()
        fields = {field.name: field for schema in reversed(schemas.values()) for field in schema}
        return Streamed(pa.schema([fields[name] for name in self.value_columns]), self.rows.as_stored)

    @property
    def frame_count(self) -> int:
        return sum(episode.length for episode in self.episodes.values())

    def read(self, episode: int, columns: Collection[str]) -> RowBatch:
        """One episode's rows. Raises UnreadableError."""
        found = self.episodes[episode]
        if found.rows is None:
            fault = self.rows.faults.get(found.declared_file or "")
            raise UnreadableError(str(fault or f"episode {episode} has no rows in any readable data file"))
        return self.rows.read([found.rows], columns)

    def values(self, episode: int) -> dict[str, NDArray[Any]]:
        """One episode's numeric columns, each as a (frames, width) array. Raises UnreadableError."""
        return self.read(episode, self.value_columns).values

    def batches(
        self, columns: Collection[str] | None = None, episodes: Iterable[int] | None = None
    ) -> Iterator[RowBatch]:
        """One pass over the rows of all readable episodes, in bounded memory."""
        return self.map(lambda batch: batch, columns, episodes)

    def map(
        self,
        measure: Callable[[RowBatch], T],
        columns: Collection[str] | None = None,
        episodes: Iterable[int] | None = None,
    ) -> Iterator[T]:
        """The same pass, with `measure` applied to each batch on whichever core read it."""
        chosen = self.episodes.values() if episodes is None else (self.episodes[index] for index in episodes)
        spans = [episode.rows for episode in chosen if episode.rows]
        return self.rows.map(measure, spans, self.value_columns if columns is None else columns)

    @cached_property
    def fingerprints(self) -> dict[int, str]:
        """The content fingerprint of each readable episode."""
        # To LeRobot, and so to the recorder, depth arrays are numbers like any others.
        columns = [*self.value_columns, *(camera.key for camera in self.cameras if camera.is_array)]
        found = self.map(
            lambda batch: [(index, fingerprint(values)) for index, values in batch.each_episode()],
            [name for name in columns if name not in INDEX_COLUMNS],
        )
        fingerprints: dict[int, str] = {}
        for batch in found:
            fingerprints.update(batch)
            self.progress("Hashing rows", len(fingerprints), len(self.episodes))
        return fingerprints

    @cached_property
    def episodes_fingerprint(self) -> str:
        """Changes when any episode is added, removed, renumbered or altered in its values."""
        return hashlib.sha256(repr(sorted(self.fingerprints.items())).encode()).hexdigest()[:32]

    @cached_property
    def video_episodes(self) -> dict[str, list[int]]:
        """The episodes in each video file."""
        episodes = defaultdict(list)
        for episode in self.episodes.values():
            for window in episode.videos.values():
                episodes[window.path].append(episode.index)
        return dict(episodes)

    def video(self, path: str) -> Path | BinaryIO:
        """An episode's video or an attempt's clip, to decode."""
        self.download([path], "video")
        return self.storage.video(path)

    def download(self, paths: Iterable[str], what: str, progress: Progress | None = None) -> None:
        """Does nothing unless the dataset was named by an `hf://` address. Raises DownloadError."""
        holders = dict.fromkeys(map(self.storage.holder, paths)) if self._downloads else ()
        if holders and download(self.storage.folder, holders, what, progress or self.progress):
            vars(self).pop("video_faults", None)

    def download_footage(self, progress: Progress | None = None) -> None:
        """For work that looks at every video and clip."""
        self.download(self._footage_paths(), "videos", progress)

    @property
    def is_partly_downloaded(self) -> bool:
        holders = (self.storage.holder(p) for p in chain(self.storage.row_holders(), self._footage_paths()))
        return bool(snapshot_of(self.root) and not_downloaded(self.storage.folder, set(holders)))

    def _footage_paths(self) -> Iterator[str]:
        yield from (*self.video_episodes, CLIPS_DIR.as_posix())

    @cached_property
    def video_faults(self) -> dict[str, FileFault]:
        """The video files that are missing, cut or not files at all."""
        return {path: fault for path in self.video_episodes if (fault := self.storage.fault(path))}


def open_dataset(name: str | Path, progress: Progress = unreported) -> Dataset:
    """Open a path, a repo id in the local LeRobot cache, or an `hf://` address. Raises AuditError."""
    return Dataset(locate(name, progress), progress=progress, downloads=is_hub_address(name))
