"""A quick writer of LeRobot's v3.0 layout, which the real recorder can wrap."""

import io
import json
import os
from itertools import accumulate, chain
from types import SimpleNamespace

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from av.video.frame import PictureType
from PIL import Image

from dr_audit.recorder import RecordedDataset

from .families import AV1

os.environ.setdefault("SVT_LOG", "0")
DATA, EPISODES = "data/chunk-000/file-000.parquet", "meta/episodes/chunk-000/file-000.parquet"
INFO, STATS = "meta/info.json", "meta/stats.json"
QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_COUNTERS = ("timestamp", "frame_index", "episode_index", "index", "task_index")


def encode(path, episodes, fps, codec, crf):
    """As LeRobot's, each episode starts on a keyframe. Returns what `meta/info.json` says of the video."""
    path.parent.mkdir(parents=True, exist_ok=True)
    starts = set(accumulate(map(len, episodes)))
    speed = {"preset": "12", "svtav1-params": "lp=1"} if codec == AV1 else {"preset": "veryfast"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, fps, {"g": "2", "crf": str(crf)} | speed)
        (stream.height, stream.width), stream.thread_count = episodes[0][0].shape[:2], 1
        for number, picture in enumerate(chain(*episodes)):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame = frame.reformat(format="yuv420p", threads=1)
            frame.pts, frame.pict_type = number, PictureType.I if number in starts else PictureType.NONE
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        size = {"video.height": stream.height, "video.width": stream.width, "video.channels": 3}
        return size | {
            "video.codec": stream.codec.canonical_name,
            "video.pix_fmt": "yuv420p",
            "video.fps": fps,
        }


def statistics(rows):
    if rows.ndim == 4:
        values, shape = rows[::4, ::8, ::8].reshape(-1, rows.shape[3]), (-1, 1, 1)
        values = values / (255 if rows.dtype == np.uint8 else 1)
    else:
        values, shape = rows.reshape(len(rows), -1).astype(float), (-1,)
    measured = {"min": values.min(0), "max": values.max(0), "mean": values.mean(0), "std": values.std(0)}
    measured |= zip(QUANTILES, np.quantile(values, list(QUANTILES.values()), axis=0), strict=True)
    return {name: value.reshape(shape).tolist() for name, value in measured.items()} | {"count": [len(rows)]}


def _column(rows):
    if rows.ndim == 4:
        return [{"bytes": _png(depth[..., 0]), "path": "depth.png"} for depth in rows]
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1]) if rows.ndim == 2 else rows


def _png(picture):
    content = io.BytesIO()
    Image.fromarray(picture).save(content, "PNG")
    return content.getvalue()


class LightDataset:
    """Holds episodes in memory until `finalize`, after which another run may add more, in new video files."""

    repo_id = "local/yardstick"

    def __init__(self, root, features, fps, codec, crf):
        root.mkdir(parents=True)
        self.root, self.features, self.fps, self._encoding = root, features, fps, (codec, crf)
        cameras = [key for key, feature in features.items() if feature["dtype"] == "video"]
        depth = [key for key, feature in features.items() if feature["dtype"] == "image"]
        self.meta = SimpleNamespace(camera_keys=cameras, depth_keys=depth, total_episodes=0)
        self.writer, self.is_open = self, True
        self.episode_buffer, self._episodes, self._entries, self._tasks, self._runs = {}, [], [], {}, 0

    def take_over(self):
        """The recorder asks this of its durable writer."""

    def drop_frames(self):
        self.episode_buffer = {}

    def has_pending_frames(self):
        return bool(self.episode_buffer)

    def add_frame(self, frame):
        for key, value in frame.items():
            self.episode_buffer.setdefault(key, []).append(value)
        self.episode_buffer["size"] = len(self.episode_buffer["task"])

    def save_episode(self, _=None, stored=None):
        buffer, first = self.episode_buffer, sum(len(episode["index"]) for episode in self._episodes)
        frames = np.arange(buffer["size"])
        task = self._tasks.setdefault(buffer["task"][0], len(self._tasks))
        counters = [(frames / self.fps).astype(np.float32), frames, np.full_like(frames, len(self._episodes))]
        counters += [first + frames, np.full_like(frames, task)]
        rows = {key: np.array(buffer[key]) for key in self.features} | (stored or {})
        self._episodes.append(rows | dict(zip(_COUNTERS, counters, strict=True)))
        self.meta.total_episodes += 1
        self.drop_frames()

    def finalize(self):
        cameras, new = self.meta.camera_keys, self._episodes[len(self._entries) :]
        entries = [self._entry(episode) for episode in new]
        for key in cameras:
            pictures = [episode[key] for episode in new]
            path = self.root / f"videos/{key}/chunk-000/file-{self._runs:03d}.mp4"
            self.features[key]["info"] = encode(path, pictures, self.fps, *self._encoding)
            edges = np.cumsum([0] + [len(episode[key]) for episode in new]) / self.fps
            for entry, start, end in zip(entries, edges, edges[1:], strict=False):
                window = {
                    "chunk_index": 0,
                    "file_index": self._runs,
                    "from_timestamp": start,
                    "to_timestamp": end,
                }
                entry |= {f"videos/{key}/{name}": value for name, value in window.items()}
        self._entries += entries
        self._runs += 1
        whole = {key: np.concatenate([episode[key] for episode in self._episodes]) for key in new[0]}
        columns = {key: _column(rows) for key, rows in whole.items() if key not in cameras}
        tables = {
            DATA: pa.table(columns),
            EPISODES: pa.Table.from_pylist(self._entries),
            "meta/tasks.parquet": pa.table({"task_index": self._tasks.values(), "task": list(self._tasks)}),
        }
        for name, table in tables.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(table, self.root / name)
        (self.root / STATS).write_text(json.dumps({key: statistics(rows) for key, rows in whole.items()}))
        counters = {key: {"dtype": str(whole[key].dtype), "shape": [1], "names": None} for key in _COUNTERS}
        info = {
            "codebase_version": "v3.0",
            "robot_type": None,
            "total_episodes": len(self._entries),
            "total_frames": len(whole["index"]),
            "total_tasks": len(self._tasks),
            "chunks_size": 1000,
            "fps": self.fps,
            "splits": {"train": f"0:{len(self._entries)}"},
            "data_path": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
            "video_path": "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
            "features": self.features | counters,
        }
        (self.root / INFO).write_text(json.dumps(info))

    def _entry(self, episode):
        return {
            "episode_index": episode["episode_index"][0],
            "tasks": [list(self._tasks)[episode["task_index"][0]]],
            "length": len(episode["index"]),
            "dataset_from_index": episode["index"][0],
            "dataset_to_index": episode["index"][-1] + 1,
        } | {f"{kind}/{part}_index": 0 for kind in ("data", "meta/episodes") for part in ("chunk", "file")}


class LightRecorder(RecordedDataset):
    """The recorder, without the part that makes LeRobot's writer durable."""

    def _open_episodes(self):
        self._durable = self.dataset


def reencode(root, codec, crf):
    """Each file as a whole, so an episode may no longer start on a keyframe."""
    info = json.loads((root / INFO).read_text())
    for path in root.glob("videos/*/*/*.mp4"):
        with av.open(str(path)) as container:
            pictures = [frame.to_ndarray(format="rgb24", threads=1) for frame in container.decode(video=0)]
        info["features"][path.parts[-3]]["info"] = encode(path, [pictures], info["fps"], codec, crf)
    (root / INFO).write_text(json.dumps(info))
