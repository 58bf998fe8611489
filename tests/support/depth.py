"""Datasets with a colour camera and its depth, stored in each of the ways that writers store it."""

import io
import math
from fractions import Fraction

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from support import DATA, EPISODES, INFO, edit_json, video
from support.synthetic import trajectories, write_dataset

COLOUR, DEPTH = "observation.images.head", "observation.depth_h"
LENGTH = 14
LOSSLESS = "lossless=1:log-level=none"


def scene(episode, frames=range(LENGTH), beside=0):
    """Colour frames and metres: a ball that swings over a sloping floor."""
    rows, columns = np.mgrid[:48, :64]
    colours, depths = [], []
    for frame in frames:
        x, y = 32 + beside + 18 * math.sin(frame / 3 + episode), 24 + 10 * math.cos(frame / 4 + episode)
        ball = (columns - x) ** 2 + (rows - y) ** 2 < 49
        floor = np.dstack([60 + columns, 90 + rows, np.full_like(rows, 80)])
        colours.append(np.where(ball[..., None], (230, 200, 40), floor).astype(np.uint8))
        depths.append(np.where(ball, 0.5, 0.8 + 0.0113 * rows + 0.0007 * columns))
    return colours, np.array(depths)


def millimetres(episode, **options):
    return (1000 * scene(episode, **options)[1]).round().astype(np.uint16)


def write_depth(root, values=millimetres, storage="video", *, marked=True, count=3, unit=None, x265=LOSSLESS):
    """`values(episode)` gives the depth frames as a recorder would hand them over."""
    write_dataset(root, trajectories(count, LENGTH), cameras={COLOUR: lambda index, _: scene(index)[0]})
    frames = np.concatenate([values(episode) for episode in range(count)])
    guessed = "m" if frames.dtype.kind == "f" else "mm"
    details = {"is_depth_map": True, "depth_unit": unit or guessed} if marked else {}
    shape = [*frames.shape[1:3], *(frames.shape[3:] or [1])]
    if storage == "video":
        details |= _write_video(root, frames, guessed, x265)
    else:
        cells = _arrays(frames.reshape(-1, *shape)) if storage == "array" else pa.array(map(_image, frames))
        pq.write_table(
            pq.read_table(root / DATA).append_column(DEPTH, cells), root / DATA, row_group_size=LENGTH
        )
    with edit_json(root / INFO) as info:
        dtype = str(frames.dtype) if storage == "array" else storage
        info["features"][DEPTH] = {"dtype": dtype, "shape": shape, "names": None, "info": details}
    with edit_json(root / "meta/stats.json") as stats:
        stats[DEPTH] = {name: [[[float(getattr(frames, name)())]]] for name in ("min", "max", "mean", "std")}
        stats[DEPTH]["count"] = [len(frames)]
    return root


def _write_video(root, frames, unit, x265):
    path = root / video(DEPTH)
    path.parent.mkdir(parents=True)
    pixels = "gray" if frames.dtype == np.uint8 else "gray12le"
    if pixels == "gray12le":
        share = np.log((frames / (1000 if unit == "mm" else 1) + 3.5) / 3.51) / np.log(13.5 / 3.51)
        frames = (4095 * share).round().clip(0, 4095).astype(np.uint16)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            "libx265", Fraction(10), {"g": "2", "x265-params": x265, "preset": "ultrafast"}
        )
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:], pixels
        for codes in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(codes, pixels)))
        container.mux(stream.encode())
    table = pq.read_table(root / EPISODES)
    for name in table.column_names:
        if COLOUR in name:
            table = table.append_column(name.replace(COLOUR, DEPTH), table[name])
    pq.write_table(table, root / EPISODES)
    return {"video.codec": "hevc", "video.pix_fmt": pixels}


def _image(frame):
    if frame.ndim == 3:
        # Pillow cannot write several channels of 16 bits.
        encoder = av.CodecContext.create("png", "w")
        encoder.height, encoder.width, encoder.pix_fmt = *frame.shape[:2], "rgb48be"
        return {
            "bytes": bytes(encoder.encode(av.VideoFrame.from_ndarray(frame, "rgb48le"))[0]),
            "path": "a.png",
        }
    content = io.BytesIO()
    Image.fromarray(frame).save(content, "TIFF")
    return {"bytes": content.getvalue(), "path": "a.tiff"}


def _arrays(frames):
    column = pa.array(frames.ravel())
    for size in reversed(frames.shape[1:]):
        column = pa.ListArray.from_arrays(np.arange(0, len(column) + 1, size, dtype=np.int32), column)
    return column
