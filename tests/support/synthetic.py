"""Healthy datasets of any size, laid out as LeRobot v3.0 writes them, for tests and benchmarks to vary."""

import json
from fractions import Fraction

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dr_audit.schemas import Attempt, Draw, Group, Parameter, Run, Uniform
from dr_audit.schemas.arrow import to_table
from dr_audit.schemas.fingerprint import fingerprint
from dr_audit.schemas.store import PROVENANCE_DIR, RunRecords, write_run

_DATA_FILE_BYTES = 100 * 2**20
_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_INDEX_TYPES = {
    "timestamp": "float32",
    "frame_index": "int64",
    "episode_index": "int64",
    "index": "int64",
    "task_index": "int64",
}


def trajectories(count, length=30, width=9, seed=0):
    """Scripted reaches from one home pose through two random waypoints, with a two-state gripper."""
    rng = np.random.default_rng(seed)
    time = np.linspace(0, 1, length + 1)[:, None]
    first, second = (np.clip(ramp, 0, 1) for ramp in ((time - 0.05) / 0.4, (time - 0.55) / 0.4))
    for _ in range(count):
        reach, carry = rng.uniform(-0.5, 0.5, (2, width))
        path = (
            np.linspace(0.2, 1, width)
            + reach * (3 - 2 * first) * first**2
            + carry * (3 - 2 * second) * second**2
        )
        path[:, -1] = np.where(time[:, 0] < 0.5, 0.04, 0)
        state = path[:-1] + rng.normal(0, 1e-5, path[:-1].shape)
        yield {"observation.state": state.astype(np.float32), "action": path[1:].astype(np.float32)}


def write_dataset(
    root, episodes, *, tasks=("pick",), fps=10, cameras=None, codec="libx264", crf=30, episode_stats=False
):
    """Write `episodes` (dicts of (frames, width) arrays), with tasks in rotation. Returns their fingerprints.

    `cameras` maps a key to `render(episode_index, values)`, which gives that episode's RGB frames.
    """
    for folder in ("data/chunk-000", "meta/episodes/chunk-000"):
        (root / folder).mkdir(parents=True)
    videos = {
        key: _Video(root / f"videos/{key}/chunk-000/file-000.mp4", fps, codec, crf) for key in cameras or {}
    }
    entries, fingerprints, moments, features, writer, total = [], [], {}, {}, None, 0
    file_index = -1
    for index, values in enumerate(episodes):
        length = len(next(iter(values.values())))
        table = _episode_table(values, index, index % len(tasks), total, fps)
        if writer is None or writer.where.stat().st_size > _DATA_FILE_BYTES:
            if writer:
                writer.close()
            file_index += 1
            writer = pq.ParquetWriter(root / f"data/chunk-000/file-{file_index:03d}.parquet", table.schema)
        writer.write_table(table)
        entry = {"episode_index": index, "tasks": [tasks[index % len(tasks)]], "length": length}
        entry |= {
            "data/chunk_index": 0,
            "data/file_index": file_index,
            "dataset_from_index": total,
            "dataset_to_index": total + length,
        }
        for key, video in videos.items():
            start, end = video.append(cameras[key](index, values))
            window = {"chunk_index": 0, "file_index": 0, "from_timestamp": start, "to_timestamp": end}
            entry |= {f"videos/{key}/{name}": value for name, value in window.items()}
        for name, matrix in values.items():
            features[name] = {"dtype": str(matrix.dtype), "shape": [matrix.shape[1]], "names": None}
            wide = matrix.astype(float)
            moments.setdefault(name, []).append([wide.min(0), wide.max(0), wide.sum(0), (wide**2).sum(0)])
        if episode_stats:
            entry |= _episode_stats(table)
        entries.append(entry | {"meta/episodes/chunk_index": 0, "meta/episodes/file_index": 0})
        fingerprints.append(fingerprint(values))
        total += length
    writer.close()
    features |= {key: video.close() for key, video in videos.items()}
    features |= {name: {"dtype": dtype, "shape": [1], "names": None} for name, dtype in _INDEX_TYPES.items()}
    pq.write_table(pa.Table.from_pylist(entries), root / "meta/episodes/chunk-000/file-000.parquet")
    pq.write_table(
        pa.table({"task_index": range(len(tasks)), "task": list(tasks)}), root / "meta/tasks.parquet"
    )
    (root / "meta/stats.json").write_text(
        json.dumps({name: _stats(np.array(parts), total) for name, parts in moments.items()})
    )
    info = {
        "codebase_version": "v3.0",
        "fps": fps,
        "features": features,
        "total_episodes": len(entries),
        "total_frames": total,
        "total_tasks": len(tasks),
        "chunks_size": 1000,
        "data_path": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "video_path": "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
        if videos
        else None,
        "robot_type": None,
        "splits": {"train": f"0:{len(entries)}"},
    }
    (root / "meta/info.json").write_text(json.dumps(info))
    return fingerprints


def write_provenance(root, attempts, parameters=(), run_id="run", **run):
    """Write one closed run from dicts of the models' fields.

    An attempt's `draws` maps a parameter to a number, a category, or a dict of a draw's fields.
    """
    records, draws = [], []
    for index, given in enumerate(attempts):
        fields = {"run_id": run_id, "attempt_index": index, "outcome": "success"} | given
        for name, drawn in fields.pop("draws", {}).items():
            drawn = (
                drawn if isinstance(drawn, dict) else {"label" if isinstance(drawn, str) else "value": drawn}
            )
            draws.append(Draw(run_id=run_id, attempt_index=fields["attempt_index"], parameter=name, **drawn))
        records.append(Attempt(**fields))
    declared = [Parameter(**{"run_id": run_id, "category": "physics"} | fields) for fields in parameters]
    record = Run(**{"run_id": run_id, "collector": "synthetic", "status": "complete"} | run)
    write_run(
        root / PROVENANCE_DIR / run_id,
        RunRecords(record, declared, to_table(Attempt, records), to_table(Draw, draws)),
    )


def kept(index, fingerprints):
    """The fields of an attempt that was saved as the episode `index`."""
    return {"episode_index": index, "episode_status": "saved", "fingerprint": fingerprints[index]}


def randomized_dataset(root, count=8, group_size=2, seed=0, length=30, **options):
    """Episodes with provenance: seeds from `seed`, groups of `group_size`, and a friction ratio."""
    fingerprints = write_dataset(root, trajectories(count, length, seed=seed), **options)
    frictions = np.random.default_rng(seed).uniform(0.7, 1.3, count)
    attempts = [
        kept(index, fingerprints)
        | {"seed": seed + index, "frame_count": length, "draws": {"friction_ratio": frictions[index]}}
        | {
            "groups": [Group(index=index // group_size, seed=seed + index // group_size)]
            if group_size
            else []
        }
        for index in range(count)
    ]
    friction = {
        "name": "friction_ratio",
        "operation": "scale",
        "nominal": 1,
        "distribution": Uniform(low=0.7, high=1.3),
    }
    write_provenance(root, attempts, [friction], run_id=f"run-{seed}")
    return root


class _Video:
    def __init__(self, path, fps, codec, crf):
        path.parent.mkdir(parents=True)
        self.container, self.fps, self.frames = av.open(str(path), "w"), fps, 0
        self.stream = self.container.add_stream(codec, Fraction(fps), {"g": "2", "crf": str(crf)})

    def append(self, frames):
        start = self.frames
        for pixels in frames:
            if not self.frames:
                self.stream.height, self.stream.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = self.frames
            self.container.mux(self.stream.encode(frame))
            self.frames += 1
        return start / self.fps, self.frames / self.fps

    def close(self):
        height, width, codec = self.stream.height, self.stream.width, self.stream.codec.canonical_name
        self.container.mux(self.stream.encode())
        self.container.close()
        details = {"video.height": height, "video.width": width, "video.codec": codec, "video.fps": self.fps}
        return {
            "dtype": "video",
            "shape": [height, width, 3],
            "names": ["height", "width", "channel"],
            "info": details,
        }


def _episode_table(values, episode, task, first_row, fps):
    frames = np.arange(len(next(iter(values.values()))))
    columns = {
        name: pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
        if matrix.shape[1] > 1
        else matrix.ravel()
        for name, matrix in values.items()
    }
    indices = [
        (frames / fps).astype(np.float32),
        frames,
        np.full_like(frames, episode),
        frames + first_row,
        np.full_like(frames, task),
    ]
    return pa.table(columns | dict(zip(_INDEX_TYPES, indices, strict=True)))


def _episode_stats(table):
    stats = {}
    for name in table.column_names:
        column = table[name].combine_chunks()
        matrix = getattr(column, "values", column).to_numpy().reshape(len(table), -1).astype(float)
        measured = {"min": matrix.min(0), "max": matrix.max(0), "mean": matrix.mean(0), "std": matrix.std(0)}
        measured |= dict(zip(_QUANTILES, np.quantile(matrix, list(_QUANTILES.values()), axis=0), strict=True))
        stats |= {f"stats/{name}/{key}": value for key, value in (measured | {"count": [len(table)]}).items()}
    return stats


def _stats(parts, count):
    mean = parts[:, 2].sum(0) / count
    std = np.sqrt(np.maximum(parts[:, 3].sum(0) / count - mean**2, 0))
    stats = {"min": parts[:, 0].min(0), "max": parts[:, 1].max(0), "mean": mean, "std": std}
    return {name: values.tolist() for name, values in stats.items()} | {"count": [count]}
