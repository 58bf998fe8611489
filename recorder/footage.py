"""The frames of the attempt in flight, and what is kept of them when it leaves no episode."""

import os
import re
import shutil
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from PIL import Image

from dr_audit.recorder.clips import Clip
from dr_audit.recorder.fields import Row
from dr_audit.recorder.privacy import describe_error
from dr_audit.recorder.problems import Problems
from dr_audit.recorder.values import as_array
from dr_audit.schemas.files import atomic_write
from dr_audit.schemas.fingerprint import frame_signature, signature_frames
from dr_audit.schemas.store import CLIPS_DIR

# A larger array is a depth map or a point cloud, not state.
TRACE_VALUES_PER_FEATURE = 4096
# The most that one attempt's trace and encoded clips may hold in memory.
ATTEMPT_BYTES = 128 * 10**6
_SMALLEST_PICTURE = 8


class ClipStore:
    """The dataset's `attempts/` folder and its budget, which all runs share."""

    def __init__(self, root: Path, budget_mb: float) -> None:
        self.root = root
        self.over_budget = f"the clip budget of {budget_mb:g} MB is spent"
        self._budget = budget_mb * 10**6

    @cached_property
    def room(self) -> float:
        """In bytes. The folder is measured only once a frame needs to know."""
        walk = os.walk(self.root / CLIPS_DIR)
        paths = (f"{folder}/{name}" for folder, _, names in walk for name in names)
        return self._budget - sum(map(_size, paths))

    def write(self, folder: Path, files: Mapping[str, bytes]) -> bool:
        """Write all the files or none. False if they do not fit, after which nothing more is tried."""
        size = sum(map(len, files.values()))
        if size > self.room:
            self.room = 0
            return False
        try:
            (self.root / folder).mkdir(parents=True)
            for name, content in files.items():
                with atomic_write(self.root / folder / name) as file:
                    file.write(content)
        except BaseException:
            shutil.rmtree(self.root / folder, ignore_errors=True)
            raise
        self.room -= size
        return True


class Footage:
    """`cameras` names the colour cameras; if None, whatever is shaped like a colour picture is one."""

    def __init__(
        self, store: ClipStore, fps: float, cameras: Collection[str] | None, problems: Problems
    ) -> None:
        self.frame_count = 0
        self._store, self._fps, self._cameras, self._problems = store, fps, cameras, problems
        self._clips: dict[str, Clip] = {}
        self._signatures: dict[str, list[bytes]] = {}
        self._trace: dict[str, _Series] = {}
        self._note: str | None = None

    def add(self, frame: Mapping[str, Any], skip: Collection[str] = ()) -> None:
        if not self.frame_count and self._store.room <= 0:
            self._note = self._store.over_budget
        for key, value in frame.items():
            if key not in skip and not isinstance(value, str):
                with self._problems.tolerating(f"a frame of {key}"):
                    self._add(str(key), value)
        self.frame_count += 1
        held = sum(len(series.content) for series in self._trace.values())
        if held + sum(clip.encoded_bytes for clip in self._clips.values()) > ATTEMPT_BYTES:
            self._note = f"the attempt's clips and trace passed {ATTEMPT_BYTES // 10**6} MB"
            self.release()

    def signatures(self) -> dict[str, bytes]:
        return {
            key: b"".join(frames[i] for i in signature_frames(len(frames)))
            for key, frames in self._signatures.items()
            if len(frames) == self.frame_count
        }

    def keep(self, row: Row) -> None:
        """Store the clips and the trace, and say in the attempt's row where, or why not."""
        note = self._note if self.frame_count else "no frames were recorded"
        if note is None:
            try:
                note = self._store_files(row)
            except (OSError, ValueError, pa.ArrowException) as error:
                note = f"it could not be written: {describe_error(error)}"
        if note and self.frame_count and self._store.room <= 0 and note != self._note:
            self._problems.report("clip budget", f"{note}; later attempts are recorded without clips")
        row["clip_note"] = note

    def release(self) -> None:
        self._clips.clear()
        self._trace.clear()

    def _add(self, key: str, value: Any) -> None:
        array = np.asarray(value.convert("RGB")) if isinstance(value, Image.Image) else as_array(value)
        picture = _as_picture(array) if self._cameras is None or key in self._cameras else None
        if picture is not None:
            if self._cameras is not None:
                self._signatures.setdefault(key, []).append(frame_signature([picture]))
            if self._note is None:
                if key not in self._clips:
                    self._clips[key] = Clip(self._fps)
                self._clips[key].add(picture)
        elif self._note is None and array.dtype.kind in "biuf" and 0 < array.size <= TRACE_VALUES_PER_FEATURE:
            if key not in self._trace:
                self._trace[key] = _Series(array)
            self._trace[key].add(array)

    def _store_files(self, row: Row) -> str | None:
        # A feature that some frames lack would be out of step with the rest.
        whole = {key: clip for key, clip in self._clips.items() if clip.frame_count == self.frame_count}
        columns = {
            key: series.column() for key, series in self._trace.items() if len(series) == self.frame_count
        }
        if gaps := sorted((self._clips.keys() | self._trace.keys()) - whole.keys() - columns.keys()):
            self._problems.report("gaps", f"{', '.join(gaps)}: missing from some frames, so not kept")
        names = _file_names(whole)
        files = {names[key]: clip.finish() for key, clip in whole.items()}
        numbers = np.arange(self.frame_count)
        columns |= {"frame_index": numbers, "timestamp": (numbers / self._fps).astype(np.float32)}
        trace = pa.BufferOutputStream()
        pq.write_table(pa.table(columns), trace, compression="zstd", use_dictionary=False, store_schema=False)
        files["trace.parquet"] = trace.getvalue().to_pybytes()
        folder = CLIPS_DIR / row["run_id"] / str(row["attempt_index"])
        if not self._store.write(folder, files):
            return self._store.over_budget
        row["clips"] = {key: (folder / name).as_posix() for key, name in names.items()}
        row["trace"] = (folder / "trace.parquet").as_posix()
        return None if whole else "no colour camera was recorded"


class _Series:
    """One feature's values, packed end to end."""

    def __init__(self, first: NDArray[Any]) -> None:
        self.content = bytearray()
        self._shape, self._dtype = first.shape, first.dtype

    def __len__(self) -> int:
        return len(self._values())

    def add(self, array: NDArray[Any]) -> None:
        if array.shape != self._shape:
            raise ValueError(f"its shape changed from {self._shape} to {array.shape}")
        if not np.can_cast(array.dtype, self._dtype):
            # Such as a reward that starts as the integer 0.
            wider = np.promote_types(array.dtype, self._dtype)
            self.content, self._dtype = bytearray(self._values().astype(wider).tobytes()), wider
        self.content += array.astype(self._dtype, copy=False).tobytes()

    def column(self) -> pa.Array:
        """Laid out as LeRobot does: a feature of one value is a scalar, and any other a list."""
        column = pa.array(self._values().flatten())
        for size in reversed(() if self._shape == (1,) else self._shape):
            column = pa.FixedSizeListArray.from_arrays(column, size)
        return column

    def _values(self) -> NDArray[Any]:
        return np.frombuffer(self.content, self._dtype).reshape(-1, *self._shape)


def _size(path: str) -> int:
    try:
        return os.stat(path).st_size  # noqa: PTH116 (a Path takes longer to make than the call)
    except OSError:  # such as a link that leads nowhere
        return 0


def _as_picture(array: NDArray[Any]) -> NDArray[np.uint8] | None:
    """As LeRobot reads a colour frame: channels first or last, 8-bit or floats from 0 to 1."""
    if array.ndim != 3 or not (array.dtype == np.uint8 or array.dtype.kind == "f"):
        return None
    if array.shape[0] == 3:
        array = array.transpose(1, 2, 0)
    if array.shape[2] != 3 or min(array.shape[:2]) < _SMALLEST_PICTURE:
        return None
    return array if array.dtype == np.uint8 else (array.clip(0, 1) * 255).astype(np.uint8)


def _file_names(keys: Collection[str]) -> dict[str, str]:
    """A camera key is any text, so only a plain one is used as it is."""
    return {
        key: f"{key}.mp4" if re.fullmatch(r"[a-z][a-z0-9_.]{0,99}", key) else f"camera-{number}.mp4"
        for number, key in enumerate(keys)
    }
