"""Making LeRobot's writer durable: an episode loads from the moment that its save returns.

LeRobot alone keeps its Parquet files open, and rewrites its metadata in place. Here it writes each episode to
files of its own, out of sight, which are then renamed into the dataset. `meta/info.json` comes last of what
LeRobot needs, so until then the episode does not count, and every state on the way loads.

This module holds all that the recorder knows of LeRobot's private names.
"""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import Any

import av
import pyarrow as pa
import pyarrow.parquet as pq

from dr_audit.recorder.packing import DATA, EPISODES, Listed, Packer, listed_in
from dr_audit.recorder.problems import log
from dr_audit.recorder.signals import handlers_deferred
from dr_audit.recorder.videos import outline
from dr_audit.schemas.changes import INFO_PATH, RECORDING_DIR, Change, clear_recording_folder

_TASKS, _STATS = "meta/tasks.parquet", "meta/stats.json"
_TOTALS = ("total_episodes", "total_frames", "total_tasks", "splits")
_WRITER_NAMES = ("_root", "_latest_episode", "_pq_writer", "_batch_encoding_size", "_streaming_encoder")
_META_NAMES = ("_close_writer", "_metadata_buffer", "_pq_writer", "latest_episode")


class NeedsRepairError(RuntimeError):
    """The dataset's files disagree, and episodes added to it would be read wrongly."""

    def __init__(self, root: Path, reason: str) -> None:
        super().__init__(
            f"{root} cannot take more episodes: {reason}. Run: dr-audit repair {quote(str(root))}"
        )


class DurableWriter:
    """Takes over `save_episode` and `finalize` of a dataset's writer, for the bare dataset's calls too."""

    def __init__(self, dataset: Any, root: Path) -> None:
        writer, meta = dataset.writer, dataset.meta
        known = all(hasattr(writer, n) for n in _WRITER_NAMES) and all(hasattr(meta, n) for n in _META_NAMES)
        if not known:
            raise ValueError("this release of LeRobot cannot be recorded safely: use 0.6 or 0.7")
        self._writer, self._meta, self._root = writer, meta, root
        self._change = Change(root, RECORDING_DIR / "save")
        # What was saved before the dataset was wrapped.
        if writer._batch_encoding_size > 1:
            writer.flush_pending_videos()
        self._close_files()
        self._reload()
        if meta.episodes is not None and len(meta.episodes) > meta.total_episodes:
            self._reload_listing()
        self._process, self.is_open = os.getpid(), False

    def take_over(self) -> None:
        writer = self._writer
        self._change.new.mkdir(parents=True, exist_ok=True)
        # An episode whose video waits for a batch would not load.
        writer._batch_encoding_size, writer._episodes_since_last_encoding = 1, 0
        writer._root = self._change.new
        writer.save_episode, writer.finalize = self._save_episode, self._finalize
        self._fetch_staged_images()
        self.is_open = True

    def drop_frames(self) -> None:
        """Also after the loop's own `finalize`, when the dataset would refuse."""
        self._writer.clear_episode_buffer()
        # LeRobot 0.6.0 leaves a video's staged images, whose tail would end up in the next episode.
        self._writer.cleanup_interrupted_episode(self._meta.total_episodes)
        self._delete_fetched_images(self._meta.total_episodes)

    def check_frame(self, frame: dict[str, Any]) -> None:
        """Raises what LeRobot's `add_frame` would."""
        from lerobot.datasets.feature_utils import validate_frame

        validate_frame(frame, self._meta.features)

    def add_frames(self, frames: Iterable[dict[str, Any]]) -> None:
        """A whole episode at once, faster than a streaming encoder could take it without dropping frames."""
        self.drop_frames()
        self._writer._streaming_encoder = None
        try:
            for frame in frames:
                self._writer.add_frame(frame)
        except BaseException:
            self.drop_frames()
            raise

    def _save_episode(self, episode_data: dict[str, Any] | None = None, *args: Any, **kwargs: Any) -> None:
        from lerobot.datasets.feature_utils import validate_episode_buffer

        writer, meta = self._writer, self._meta
        # A buffer that LeRobot refuses is left whole.
        buffer = writer.episode_buffer if episode_data is None else episode_data
        validate_episode_buffer(buffer, meta.total_episodes, meta.features)
        with handlers_deferred():
            try:
                self._publish(self._write(episode_data, *args, **kwargs))
            except BaseException:
                self._recover()
                raise
            finally:
                self._change.discard()
                self._change.new.mkdir(parents=True, exist_ok=True)
            self._delete_fetched_images(meta.total_episodes - 1)
            if self._packer.is_due:
                self._pack()

    def _write(self, episode_data: dict[str, Any] | None, *args: Any, **kwargs: Any) -> Listed:
        writer, meta = self._writer, self._meta
        if episode_data is not None:
            self._fetch_staged_images()
        before = meta.root, meta.episodes
        # As after `resume`, LeRobot then starts the files that follow those of the last episode.
        meta.root, meta.episodes = self._change.new, self._last
        meta.latest_episode = writer._latest_episode = None
        try:
            type(writer).save_episode(writer, episode_data, *args, **kwargs)
            self._close_files()
        finally:
            meta.root, meta.episodes = before
        (listing,) = self._change.new.glob(f"{EPISODES}/*/*.parquet")
        return listed_in(listing)[0]

    def _publish(self, episode: Listed) -> None:
        new, packer = self._change.new, self._packer
        videos = [packer.path(kind, episode) for kind in packer.video_kinds]
        for video in videos:
            # LeRobot only logs a frame that it could not write, or that its streaming encoder dropped.
            if (frames := len(outline(new / video).times)) != episode["length"]:
                raise OSError(
                    f"the episode was not saved: {video} got {frames} of {episode['length']} frames"
                )
        tasks = [_TASKS] if (new / _TASKS).exists() else []
        added = [*videos, *tasks, packer.path(DATA, episode), packer.path(EPISODES, episode)]
        replaced = [path for path in added if (self._root / path).exists()]
        self._change.apply([*added, INFO_PATH, _STATS], keep=replaced, tentative=True)
        self._last = [episode]
        packer.add(episode)

    def _recover(self) -> None:
        """After a save that failed, make LeRobot's memory agree with the disk again."""
        writer, meta = self._writer, self._meta
        meta._metadata_buffer.clear()
        for owner in (writer, meta):
            with suppress(OSError):
                if owner._pq_writer:
                    owner._pq_writer.close()
            owner._pq_writer = None
        self._change.settle()
        self._reload()
        self.drop_frames()

    def _pack(self) -> None:
        try:
            self._last = self._packer.pack()[-1:] or self._last
        except (OSError, ValueError, av.FFmpegError, pa.ArrowException) as error:
            log.warning("dr-audit: the latest episodes are whole, but stay in files of their own: %s", error)
            self._last = self._listed_episodes()[-1:]

    def _finalize(self) -> None:
        writer = self._writer
        # LeRobot also finalizes when its writer is collected, as at the end of a forked worker.
        if os.getpid() != self._process:
            return
        with handlers_deferred():
            self.is_open = False
            del writer.save_episode, writer.finalize
            try:
                writer.finalize()
                self._pack()
            finally:
                writer._root = self._root
                clear_recording_folder(self._root)
            self._reload_listing()

    def _close_files(self) -> None:
        self._writer.close_writer()
        self._meta._close_writer()

    def _reload(self) -> None:
        """Renew LeRobot's memory from the disk, where a change may have been finished or undone."""
        from lerobot.datasets.io_utils import load_info, load_stats, load_tasks

        meta, stored = self._meta, load_info(self._root)
        for name in _TOTALS:
            setattr(meta.info, name, getattr(stored, name))
        self._packer = Packer(self._root, meta)
        listed = self._listed_episodes()
        self._last = listed[-1:]
        self._packer.adopt(listed)
        meta.tasks = load_tasks(self._root) if (self._root / _TASKS).exists() else None
        meta.stats = load_stats(self._root)

    def _reload_listing(self) -> None:
        from lerobot.datasets.io_utils import load_episodes

        if self._meta.episodes is not None:
            self._meta.episodes = load_episodes(self._root)

    def _listed_episodes(self) -> list[Listed]:
        """Raises NeedsRepairError unless the files agree. Rows may be absent: `resume` downloads none."""
        root, meta, listed, rows = self._root, self._meta, [], 0
        files = {kind: sorted(root.glob(f"{kind}/*/*.parquet")) for kind in (EPISODES, DATA)}
        try:
            for path in files[EPISODES]:
                listed += listed_in(path)
            for path in files[DATA]:
                rows += pq.read_metadata(path).num_rows
        except pa.ArrowInvalid:
            raise NeedsRepairError(root, f"{path.relative_to(root)} cannot be read") from None
        if [episode["episode_index"] for episode in listed] != list(range(meta.total_episodes)):
            raise NeedsRepairError(root, f"{EPISODES} does not list the episodes that {INFO_PATH} counts")
        if rows > meta.total_frames:
            raise NeedsRepairError(root, f"{rows - meta.total_frames} of its rows belong to no episode")
        for kind, paths in files.items():
            if paths and listed and paths[-1] > root / self._packer.path(kind, listed[-1]):
                raise NeedsRepairError(
                    root, f"the next episode might overwrite {paths[-1].relative_to(root)}"
                )
        return listed

    def _fetch_staged_images(self) -> None:
        """Those that were put in LeRobot's usual place: before the dataset was wrapped, or by the loop."""
        self._writer._wait_image_writer()
        for key in self._meta.camera_keys:
            folder = self._image_folder(self._meta.total_episodes, key)
            if (self._root / folder).is_dir():
                shutil.copytree(self._root / folder, self._change.new / folder, dirs_exist_ok=True)

    def _delete_fetched_images(self, episode: int) -> None:
        for key in self._meta.video_keys:
            shutil.rmtree(self._root / self._image_folder(episode, key), ignore_errors=True)

    def _image_folder(self, episode: int, key: str) -> Path:
        return Path(self._writer._get_image_file_dir(episode, key).relative_to(self._writer._root))
