"""Frames by number, from videos, clips and embedded images alike."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from threading import Lock
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dr_audit.audit.foundation.errors import DownloadError, UnreadableError
from dr_audit.audit.foundation.work import Progress, local_cores
from dr_audit.audit.sources.dataset import Camera, Dataset
from dr_audit.audit.sources.frames.depth import DepthMap
from dr_audit.audit.sources.frames.depth_scale import DepthScale
from dr_audit.audit.sources.frames.footage import Footage, camera_of, spread
from dr_audit.audit.sources.frames.picture import Picture, from_cell, from_video
from dr_audit.audit.sources.frames.threads import Checkpoint, Item, Result, in_threads
from dr_audit.audit.sources.frames.video import DECODE_ERRORS, VideoReader

_OPEN_VIDEOS = 12
_SCALE_FRAMES = 5
# Each holds open videos, or the images of a few episodes.
_MOST_SOURCES = 8


class FrameSource:
    """Keeps a few files open, so that playing is cheap. Calls from several threads take turns."""

    def __init__(self, dataset: Dataset, checkpoint: Checkpoint = lambda: None, threads: int = 0) -> None:
        self.dataset, self._checkpoint, self._threads = dataset, checkpoint, threads
        self._period = 1 / dataset.info.fps
        self._lock = Lock()
        self._readers: OrderedDict[str, VideoReader] = OrderedDict()
        self._timestamps = lru_cache(maxsize=64)(self._read_timestamps)
        self.depth_scale = lru_cache(maxsize=64)(self._find_depth_scale)
        """`depth_scale(footage, camera_key)`: the one scale of all that footage's frames."""
        self._images = lru_cache(maxsize=max(len(dataset.cameras), 1) * 2)(self._read_images)

    def picture(self, footage: Footage, camera_key: str, frame: int) -> Picture:
        """Raises UnreadableError, with a message that says why there is no such frame."""
        picture = self.decode(footage, camera_key, frame)
        if picture.depth is None:
            return Picture(picture.rgb)
        return replace(picture, scale=self.depth_scale(footage, camera_key))

    def decode(self, footage: Footage, camera_key: str, frame: int) -> Picture:
        """The same for measuring, not showing: no other frames are read to find a scale for depth."""
        self._checkpoint()
        if footage.why_none:
            raise UnreadableError(footage.why_none)
        if camera_key not in footage.camera_keys or not 0 <= frame < footage.frame_count:
            raise UnreadableError(f"there is no frame {frame} from {camera_key}")
        camera = camera_of(self.dataset, camera_key)
        with self._lock:
            if footage.episode is None:
                return self._from_video(camera, dict(footage.clips)[camera_key], frame * self._period)
            if camera.is_video:
                return self._from_episode_video(camera, footage.episode, frame)
            return self._from_rows(camera, footage.episode, frame)

    def _find_depth_scale(self, footage: Footage, camera_key: str) -> DepthScale:
        maps = []
        for frame in spread(footage.frame_count, _SCALE_FRAMES):
            with suppress(UnreadableError):
                maps.append(self.decode(footage, camera_key, frame).content)
        return DepthScale.spanning(each for each in maps if isinstance(each, DepthMap))

    def close(self) -> None:
        with self._lock:
            while self._readers:
                self._readers.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _from_episode_video(self, camera: Camera, episode: int, frame: int) -> Picture:
        window = self.dataset.episodes[episode].videos.get(camera.key)
        if window is None:
            raise UnreadableError(f"meta/episodes does not say where episode {episode} is in the videos")
        time = window.start + float(self._timestamps(episode)[frame])
        # Outside its window, the file holds other episodes.
        if (
            not window.start - self._period / 2
            <= time
            < (np.inf if window.end is None else window.end - self._period / 2)
        ):
            raise UnreadableError(f"frame {frame} lies outside this episode's part of {window.path}")
        return self._from_video(camera, window.path, time)

    def _from_video(self, camera: Camera, path: str, time: float) -> Picture:
        try:
            frame = self._reader(path).frame_at(time, self._period)
            if frame is not None:
                return from_video(frame, camera)
        except DownloadError as error:
            raise UnreadableError(str(error)) from error
        except (*DECODE_ERRORS, OverflowError) as error:
            reason = getattr(error, "strerror", None) or error
            raise UnreadableError(str(self.dataset.storage.diagnose(path, reason))) from error
        raise UnreadableError(str(self.dataset.storage.fault(path) or f"{path} has no frame at {time:.2f} s"))

    def _from_rows(self, camera: Camera, episode: int, frame: int) -> Picture:
        return from_cell(self._images(episode, camera.key)[frame], self.dataset.root, camera)

    def _reader(self, path: str) -> VideoReader:
        if path not in self._readers:
            self._readers[path] = VideoReader(self.dataset.video(path), self._threads)
            if len(self._readers) > _OPEN_VIDEOS:
                self._readers.popitem(last=False)[1].close()
        self._readers.move_to_end(path)
        return self._readers[path]

    def _read_timestamps(self, episode: int) -> NDArray[Any]:
        try:
            return self.dataset.read(episode, ["timestamp"]).values["timestamp"][:, 0]
        except (UnreadableError, KeyError):
            # Without its rows, an episode can still be watched: LeRobot's writer spaces frames evenly.
            return np.arange(self.dataset.episodes[episode].length) * self._period

    def _read_images(self, episode: int, key: str) -> pa.ChunkedArray:
        table = self.dataset.read(episode, [key]).table
        if key not in table.column_names:
            raise UnreadableError(f"the rows of episode {episode} have no column {key}")
        return table[key]


def with_frames(
    dataset: Dataset,
    work: Callable[[FrameSource, Item], Result],
    items: Sequence[Item],
    what: str,
    progress: Progress,
) -> list[Result]:
    """`work` on each item, on all cores. Footage on the Hub should have been downloaded."""
    return with_frames_of([dataset], lambda sources, item: work(sources[0], item), items, what, progress)


def with_frames_of(
    datasets: Sequence[Dataset],
    work: Callable[[list[FrameSource], Item], Result],
    items: Sequence[Item],
    what: str,
    progress: Progress,
) -> list[Result]:
    """The same, with a source for each of several datasets."""

    @contextmanager
    def sources(checkpoint: Checkpoint) -> Iterator[list[FrameSource]]:
        with ExitStack() as stack:
            yield [stack.enter_context(FrameSource(each, checkpoint, threads=1)) for each in datasets]

    def report(done: int) -> None:
        progress(what, done, len(items))

    return in_threads(work, items, sources, min(local_cores(), _MOST_SOURCES), report)
