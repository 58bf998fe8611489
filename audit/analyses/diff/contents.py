"""What each episode holds, as hashes: equal where two are the same, and in part where one was edited."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.work import Progress
from dr_audit.audit.sources.dataset import Camera, Dataset, RowBatch
from dr_audit.audit.sources.dataset.files import inside
from dr_audit.audit.sources.digests import TableDigest, file_digest
from dr_audit.audit.sources.frames.video import DECODE_ERRORS, open_video
from dr_audit.audit.sources.scan.packets import read_packets
from dr_audit.audit.sources.scan.results import Stretch
from dr_audit.schemas.fingerprint import INDEX_COLUMNS

# A clue with this weight pairs two episodes alone. A row that they share has a weight of 1.
SURE = 3

_ROW_CLUES = 16
_LOSSLESS_STARTS = (b"\x89PNG", b"II*\0", b"MM\0*")


@dataclass
class Content:
    length: int
    values: dict[str, Hashable] = field(default_factory=dict)
    """By column, and `task`. Empty if the rows cannot be read."""
    pixels: dict[str, Hashable] = field(default_factory=dict)
    """Of the stored bytes, by camera. One that cannot be read is absent."""
    lossless: set[str] = field(default_factory=set)
    """The cameras whose pictures decode to exactly what was stored."""
    clues: dict[Hashable, int] = field(default_factory=dict)
    """What it would still share with an edited copy of itself, each with a weight."""


def read_contents(
    catalog: Catalog, columns: Collection[str], cameras: Collection[str], progress: Progress
) -> dict[int, Content]:
    dataset = catalog.dataset
    contents = {index: Content(episode.length) for index, episode in dataset.episodes.items()}
    chosen = [camera for camera in dataset.cameras if camera.key in cameras]
    dataset.download(dataset.video_episodes if chosen else (), "videos", progress)
    stills = [camera for camera in chosen if not camera.is_video]
    done = 0
    for batch in dataset.batches([*columns, "task_index", *(camera.key for camera in stills)]):
        _add_rows(contents, dataset, batch, columns, stills)
        progress("Reading rows", done := done + len(batch.episodes), len(contents))
    for camera in (camera for camera in chosen if camera.is_video):
        for done, (index, digest) in enumerate(_video_digests(dataset, camera)):
            contents[index].pixels[camera.key] = digest
            progress(f"Reading {camera.name}", done, len(contents))
    for content in contents.values():
        content.clues |= dict.fromkeys(content.pixels.items(), SURE)
    for row in catalog.rows("""
        SELECT episode_index, collector, seed FROM episodes JOIN runs USING (run_id)
        WHERE seed IS NOT NULL AND seed_scope = 'attempt'
    """):
        contents[row["episode_index"]].clues[row["collector"], row["seed"]] = SURE
    return contents


def _add_rows(
    contents: dict[int, Content],
    dataset: Dataset,
    batch: RowBatch,
    columns: Collection[str],
    stills: list[Camera],
) -> None:
    # As float64, so that a column stored in a wider type is the same; adding 0 makes -0 into 0.
    numbers = {
        name: batch.values[name].astype(np.float64) + 0.0 for name in sorted(columns) if name in batch.values
    }
    others = [name for name in columns if name in batch.table.column_names and name not in numbers]
    row_hashes = _row_hashes(
        [m for name, m in numbers.items() if name not in INDEX_COLUMNS], len(batch.table)
    )
    for index, start, stop in zip(batch.episodes, batch.offsets, batch.offsets[1:], strict=False):
        content = contents[index]
        content.values["task"] = dataset.episodes[index].task
        if "task_index" in batch.values:
            tasks = batch.values["task_index"][start:stop, 0]
            changes = np.flatnonzero(np.diff(tasks, prepend=np.nan))
            content.values["task"] = (
                content.values["task"],
                *((at, dataset.listing.tasks.get(tasks[at])) for at in changes),
            )
        for name, matrix in numbers.items():
            content.values[name] = digest = hashlib.sha256(matrix[start:stop].tobytes()).digest()
            # A counter, a reward or a constant is the same in many unrelated episodes.
            if matrix.shape[1] > 1 and (matrix[start:stop] != matrix[start]).any(axis=1).mean() > 0.5:
                content.clues[name, digest] = SURE
        content.clues |= dict.fromkeys(np.unique(row_hashes[start:stop])[:_ROW_CLUES].tolist(), 1)
        for name in others:
            content.values[name] = _column_digest(batch.table[name][start:stop])
        for camera in (camera for camera in stills if camera.key in batch.table.column_names):
            _add_stills(content, dataset, camera, batch.table[camera.key][start:stop])


def _row_hashes(matrices: list[NDArray[np.float64]], rows: int) -> NDArray[np.uint64]:
    hashes = np.zeros(rows, np.uint64)
    for matrix in matrices:
        bits = np.ascontiguousarray(matrix).view(np.uint64)
        weights = np.random.default_rng(0).integers(0, 2**63, matrix.shape[1], np.uint64) * 2 + 1
        hashes = hashes * np.uint64(31) + ((bits ^ (bits >> 32)) * weights).sum(axis=1, dtype=np.uint64)
    return hashes


def _add_stills(content: Content, dataset: Dataset, camera: Camera, column: pa.ChunkedArray) -> None:
    if not pa.types.is_struct(column.type):
        content.pixels[camera.key] = _column_digest(column)
        content.lossless |= {camera.key} if camera.is_array else set()
        return
    digest, lossless = hashlib.sha256(), True
    with suppress(UnreadableError, OSError):
        # An embedded image also has a file name, which says nothing of its content.
        for cell in (cell or {} for cell in column.to_pylist()):
            image = cell.get("bytes")
            if not isinstance(image, bytes):
                path = inside(dataset.root, str(cell.get("path")))
                if not path.is_file():
                    return
                image = file_digest(path).encode()
            digest.update(image)
            lossless &= image.startswith(_LOSSLESS_STARTS)
        content.pixels[camera.key] = digest.digest()
        content.lossless |= {camera.key} if lossless else set()


def _column_digest(column: pa.ChunkedArray) -> str:
    digest = TableDigest()
    for batch in pa.table({"column": column}).to_batches():
        digest.add(batch)
    return digest.hexdigest()


def _video_digests(dataset: Dataset, camera: Camera) -> Iterator[tuple[int, bytes]]:
    """Of each episode's packets, which stay the same wherever in a file an edit moves them."""
    by_path = defaultdict(list)
    for episode in dataset.episodes.values():
        if (window := episode.videos.get(camera.key)) and window.path not in dataset.video_faults:
            by_path[window.path].append(Stretch(episode.index, episode.length, window.start, window.end))
    for path, stretches in by_path.items():
        with suppress(UnreadableError, *DECODE_ERRORS), open_video(dataset.storage.video(path)) as container:
            for stretch in stretches:
                found = read_packets(container, stretch, dataset.info.fps, lambda: None)
                digest = hashlib.sha256(
                    np.rint(found.times[found.inside] * dataset.info.fps).astype(np.int64).tobytes()
                )
                for position in found.inside:
                    digest.update(found.packets[position])
                if len(found.inside):
                    yield stretch.number, digest.digest()
