"""Damaging copies of real datasets: their frames, their columns, and their layout in older formats."""

import json
import shutil
from contextlib import contextmanager
from fractions import Fraction

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.rules import Audit
from dr_audit.audit.rules.verdict import judge, run_rules
from support import DATA, EPISODES, FIXTURES, INFO, WORLD, WRIST, copy_dataset, edit_json, video
from support.audits import rules_where

LENGTH = 33  # of every episode in the two banana datasets
STATE = "observation.state"
_ENCODING = {"libx264": {"preset": "veryfast"}, "libsvtav1": {"preset": "12"}}


def damage_report(root, depth="default", **options):
    """What `check` says with the integrity and pixel rules alone. None of them may crash."""
    rules = rules_where(lambda rule: rule.family == "integrity" or "video" in rule.needs)
    audit = Audit(open_catalog(root), None, depth, **options)
    report = judge(audit, run_rules(audit, rules))
    assert not [skipped for skipped in report.skipped if skipped.blocking], report.skipped
    return report


def damage(root, depth="default"):
    """Each error and warning, as its rule and its episodes."""
    findings = damage_report(root, depth).findings
    return [(finding.rule, finding.episodes) for finding in findings if finding.severity != "info"]


def span(episode, first=0, stop=LENGTH):
    return slice(episode * LENGTH + first, episode * LENGTH + stop)


def read_frames(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def write_frames(path, frames, fps=5, codec="libx264", ticks=None, **options):
    """Encode as LeRobot does. `ticks` gives each frame's time in milliseconds; a frame of None is a hole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            codec, fps, {"g": "2", "crf": "30"} | _ENCODING.get(codec, {}) | options
        )
        stream.height, stream.width = frames[0].shape[:2]
        stream.codec_context.time_base = Fraction(1, 1000) if ticks else Fraction(1, fps)
        for number, pixels in enumerate(frames):
            if pixels is not None:
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
                frame.pts, frame.time_base = (
                    ticks[number] if ticks else number,
                    stream.codec_context.time_base,
                )
                container.mux(stream.encode(frame))
        container.mux(stream.encode())


@contextmanager
def edit_frames(root, camera, **options):
    """A camera's video as a list of arrays, encoded again afterwards."""
    frames = read_frames(root / video(camera))
    yield frames
    write_frames(root / video(camera), frames, **options)


def shrunk(name, target, size=(160, 90)):
    """A banana dataset with small H.264 frames, which are quick to encode again."""
    copy_dataset(FIXTURES / name, target)
    with edit_json(target / INFO) as info:
        for camera in (WORLD, WRIST):
            with edit_frames(target, camera, crf="18") as frames:
                frames[:] = [
                    np.asarray(Image.fromarray(f).resize(size, Image.Resampling.BOX)) for f in frames
                ]
            details = {"video.width": size[0], "video.height": size[1], "video.codec": "h264"}
            info["features"][camera]["info"] |= details
            info["features"][camera]["shape"] = [size[1], size[0], 3]
    return target


def spoil_packet(path, number):
    """Overwrite one frame's bytes in place, as a bad disk would."""
    with av.open(str(path)) as container:
        packet = [packet for packet in container.demux(video=0) if packet.size][number]
        position, size = packet.pos, packet.size
    with path.open("r+b") as file:
        file.seek(position)
        file.write(np.random.default_rng(number).bytes(size))


def change_table(path, change):
    with pq.ParquetFile(path) as file:
        table = file.read()
    pq.write_table(change(table), path)


@contextmanager
def edit_values(root, column=STATE):
    """A column as an array with a row for each frame."""
    table = pq.read_table(root / DATA)
    values = np.array(table[column].to_pylist())
    yield values
    field = table.schema.field(column)
    place = table.schema.get_field_index(column)
    pq.write_table(table.set_column(place, field, pa.array(values.tolist(), field.type)), root / DATA)


def to_v2(root, version="v2.1"):
    """Lay a v3.0 dataset out as the older formats do: a data file and a video for each episode."""
    table, entries = pq.read_table(root / DATA), pq.read_table(root / EPISODES).to_pylist()
    tasks = [row["task"] for row in pq.read_table(root / "meta/tasks.parquet").to_pylist()]
    with edit_json(root / INFO) as info:
        cameras = [key for key, feature in info["features"].items() if feature["dtype"] == "video"]
        frames = {key: read_frames(root / video(key)) for key in cameras}
        info |= {
            "codebase_version": version,
            "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
            "video_path": "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
        }
    if cameras:
        shutil.rmtree(root / "videos")
    shutil.rmtree(root / "meta/episodes")
    (root / DATA).unlink()
    (root / "meta/tasks.parquet").unlink()
    lines = {"tasks": [{"task_index": index, "task": task} for index, task in enumerate(tasks)]}
    for entry in entries:
        index, rows = entry["episode_index"], slice(entry["dataset_from_index"], entry["dataset_to_index"])
        pq.write_table(table[rows], root / f"data/chunk-000/episode_{index:06d}.parquet")
        for key in cameras:
            write_frames(root / v2_video(key, index), frames[key][rows], int(info["fps"]))
        lines.setdefault("episodes", []).append({k: entry[k] for k in ("episode_index", "tasks", "length")})
        stats = {
            key: {name: entry[f"stats/{key}/{name}"] for name in ("min", "max", "mean", "std", "count")}
            for key in info["features"]
        }
        if version == "v2.1":
            lines.setdefault("episodes_stats", []).append({"episode_index": index, "stats": stats})
    if version == "v2.1":
        (root / "meta/stats.json").unlink()
    for name, items in lines.items():
        (root / f"meta/{name}.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
    return root


def v2_video(camera, episode):
    return f"videos/chunk-000/{camera}/episode_{episode:06d}.mp4"
