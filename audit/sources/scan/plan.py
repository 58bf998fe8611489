"""Cutting a dataset's footage into tasks, and putting their results together."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.foundation.work import Progress, local_cores
from dr_audit.audit.sources.dataset import Camera, Dataset
from dr_audit.audit.sources.dataset.files import FileFault
from dr_audit.audit.sources.frames.footage import camera_of
from dr_audit.audit.sources.scan.cluster import run_on_cluster
from dr_audit.audit.sources.scan.results import FileScan, ScanTask, Stretch, StretchScan
from dr_audit.audit.sources.scan.running import run_locally

# By camera key and path.
Footage = Mapping[tuple[str, str], list[Stretch]]

# A task should outlast the opening of its file, and be short enough to run again if its worker dies.
_TASK_FRAMES = 4000
# This many times as many, if they are only sampled.
_SAMPLING_GAIN = 4
_TASKS_PER_CORE = 16
# Workers may join later, so a cluster is taken to be large.
_CLUSTER_CORES = 256


@dataclass
class Scan:
    cameras: dict[str, dict[int, StretchScan]] = field(default_factory=lambda: defaultdict(dict))
    """By camera key, then by episode. What could not be placed or opened is absent."""
    files: dict[str, FileScan] = field(default_factory=dict)
    """By path, without their stretches."""

    @property
    def faults(self) -> dict[str, FileFault]:
        return {path: file.fault for path, file in self.files.items() if file.fault}


def scan_dataset(
    dataset: Dataset, *, deep: bool, progress: Progress, cluster: str | None = None, signs: bool = False
) -> Scan:
    """Every camera of every episode that has rows, in the files whose outline is sound."""
    what = "Decoding every frame" if deep else "Sampling frames"
    tasks = _tasks(dataset, _episode_footage(dataset), deep, cluster)
    return _scan([replace(task, signs=signs) for task in tasks], what, progress, cluster)


def scan_clips(
    dataset: Dataset, clips: Footage, *, deep: bool, progress: Progress, cluster: str | None = None
) -> Scan:
    return _scan(
        list(_tasks(dataset, clips, deep, cluster, as_video=True)), "Reading clips", progress, cluster
    )


def _scan(tasks: list[ScanTask], what: str, progress: Progress, cluster: str | None) -> Scan:
    total = sum(len(task.stretches) for task in tasks)
    scan = Scan()
    if not tasks:
        return scan

    def report(done: int) -> None:
        progress(what, done, total)

    results = run_on_cluster(tasks, report, cluster) if cluster else run_locally(tasks, report)
    for task, result in zip(tasks, results, strict=True):
        if task.path not in scan.files or (result.fault and not scan.files[task.path].fault):
            scan.files[task.path] = replace(result, stretches={})
    for task, result in zip(tasks, results, strict=True):
        # All or none of a file, so that the result does not depend on how it was cut into tasks.
        if not scan.files[task.path].fault:
            scan.cameras[task.camera.key] |= result.stretches
    return scan


def _episode_footage(dataset: Dataset) -> Footage:
    footage = defaultdict(list)
    timestamps = dict(_uneven_timestamps(dataset)) if dataset.video_episodes else {}
    schemas = dataset.rows.schemas
    for camera in dataset.cameras:
        for episode in dataset.episodes.values():
            rows, window = episode.rows, episode.videos.get(camera.key)
            if rows is None:
                continue
            in_one_piece = rows.count == rows.stop - rows.start
            if window and window.path not in dataset.video_faults:
                footage[camera.key, window.path].append(
                    Stretch(
                        episode.index, rows.count, window.start, window.end, timestamps.get(episode.index)
                    )
                )
            elif not camera.is_video and in_one_piece and camera.key in schemas[rows.path].names:
                footage[camera.key, rows.path].append(Stretch(episode.index, rows.count, rows.start))
    return footage


def _uneven_timestamps(dataset: Dataset) -> Iterator[tuple[int, NDArray[Any]]]:
    """Those that are not frame number / fps, unless they are too broken to find frames by."""
    for batch in dataset.batches(["timestamp"]):
        for episode, values in batch.each_episode():
            if "timestamp" in values:
                times = values["timestamp"][:, 0].astype(np.float64)
                with np.errstate(all="ignore"):
                    usable = (np.abs(times) < 2**40).all() and (np.diff(times) > 0).all()
                even = np.arange(len(times)) / dataset.info.fps
                if usable and not np.allclose(times, even, rtol=2e-7, atol=0):
                    yield episode, times


def _tasks(
    dataset: Dataset, footage: Footage, deep: bool, cluster: str | None, as_video: bool = False
) -> Iterator[ScanTask]:
    """A large file becomes several tasks, so that one or two files still fill every core."""
    frames = sum(stretch.length for stretches in footage.values() for stretch in stretches)
    cores = _CLUSTER_CORES if cluster else local_cores()
    size = min(frames / (cores * _TASKS_PER_CORE), _TASK_FRAMES * (1 if deep else _SAMPLING_GAIN))
    for (key, path), stretches in footage.items():
        camera = camera_of(dataset, key)
        if as_video:
            camera = Camera(key, camera.feature.model_copy(update={"dtype": "video"}))
        for part in _parts(sorted(stretches, key=lambda stretch: stretch.start), size):
            yield ScanTask(dataset.storage, path, camera, dataset.info.fps, deep, part)


def _parts(stretches: Iterable[Stretch], size: float) -> Iterator[tuple[Stretch, ...]]:
    part: list[Stretch] = []
    frames = 0
    for stretch in stretches:
        part.append(stretch)
        frames += stretch.length
        if frames >= size:
            yield tuple(part)
            part, frames = [], 0
    if part:
        yield tuple(part)
