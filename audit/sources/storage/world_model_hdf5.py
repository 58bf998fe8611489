"""stable-worldmodel's HDF5 file: an array for each column, with `ep_len` and `ep_offset` for the episodes."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dr_audit.audit.sources.dataset.info import Feature, Info
from dr_audit.audit.sources.dataset.row_file import Block, RowFile, as_column
from dr_audit.audit.sources.hdf5 import HDF5_SUFFIXES, member, members, open_hdf5
from dr_audit.audit.sources.storage.world_model import WorldModelStorage, feature_of, is_goal

_LENGTHS, _OFFSETS = "ep_len", "ep_offset"
_COUNTERS = ("episode_index", "frame_index")
# Enough for a compressed chunk of a hundred pictures, which would otherwise be unpacked again for each.
_CHUNK_CACHE_BYTES = 64 * 2**20
_SLAB_ROWS = 4096
# The length of an array is only a number in the file, and may be absurd.
_MOST_EPISODES, _MOST_ROWS = 10**7, 10**9


class WorldModelHdf5(WorldModelStorage):
    name = "stable-worldmodel HDF5"
    suffixes = HDF5_SUFFIXES

    @classmethod
    def recognizes(cls, path: Path) -> bool:
        return path.suffix in cls.suffixes and path.is_file()

    def read_info(self) -> Info:
        rows = _Hdf5Rows(self.root)
        features = {field.name: feature_of(field.type) for field in rows.schema}
        for name, shape in rows.shapes.items():
            is_camera = _is_picture(features[name].dtype, shape)
            features[name] = Feature(
                dtype="image" if is_camera else features[name].dtype, shape=[*shape] or [1]
            )
        return Info(features=features)

    def open_rows(self, path: str) -> RowFile:
        return _Hdf5Rows(self.root)


class _Hdf5Rows(RowFile):
    """The file is open only during a read, so that it is never held against its writer."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with open_hdf5(path) as file:
            arrays = dict(_arrays(file))
            self._lengths, self._starts = _episodes(arrays.pop(_LENGTHS, None), arrays.pop(_OFFSETS, None))
            count = int(self._lengths.sum())
            arrays = {
                name: array
                for name, array in arrays.items()
                if name not in _COUNTERS and not (is_goal(name) and _is_picture(array.dtype, array.shape[1:]))
            }
            for name in (name for name, array in arrays.items() if len(array) < count):
                raise ValueError(f"{name} has {len(arrays[name]):,} rows, and {_LENGTHS} counts {count:,}")
            self.shapes: dict[str, tuple[int, ...]] = {name: a.shape[1:] for name, a in arrays.items()}
            kinds = {name: _column(array, 0, 0).type for name, array in arrays.items()}
        super().__init__(pa.schema(dict.fromkeys(_COUNTERS, pa.int64()) | kinds), count)

    def read(self, start: int, stop: int, columns: list[str]) -> pa.Table:
        rows = np.arange(start, stop)
        episodes = self._starts.searchsorted(rows, side="right") - 1
        counters = dict(zip(_COUNTERS, (episodes, rows - self._starts[episodes]), strict=True))
        with open_hdf5(self._path, _CHUNK_CACHE_BYTES) as file:
            return pa.table(
                {n: counters[n] if n in counters else _column(member(file, n), start, stop) for n in columns}
            )

    def blocks(self) -> list[Block]:
        return [(episode, None, length) for episode, length in enumerate(self._lengths.tolist()) if length]

    def cells(self, column: str, rows: Sequence[int]) -> Iterator[tuple[int, pa.Scalar]]:
        with open_hdf5(self._path, _CHUNK_CACHE_BYTES) as file:
            array = member(file, column)
            yield from ((row, _column(array, row, row + 1)[0]) for row in rows)


def _arrays(file: Any) -> Iterator[tuple[str, Any]]:
    """Those of numbers or text."""
    import h5py

    for name, array in members(file):
        is_array = isinstance(array, h5py.Dataset) and array.ndim and all(array.shape[1:])
        if is_array and (
            array.dtype.kind in "biuf" or (h5py.check_string_dtype(array.dtype) and array.ndim == 1)
        ):
            yield name, array


def _episodes(lengths: Any, offsets: Any) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The length and the first row of each."""
    if not all(
        each is not None and each.ndim == 1 and each.dtype.kind in "iu" for each in (lengths, offsets)
    ):
        raise ValueError(f"it has no {_LENGTHS} and {_OFFSETS}, which list the episodes")
    if max(len(lengths), len(offsets)) > _MOST_EPISODES:
        raise ValueError(f"it has more than the limit of {_MOST_EPISODES:,} episodes")
    lengths = lengths[:].astype(np.int64)
    starts = np.cumsum(lengths) - lengths
    if (lengths < 0).any() or not np.array_equal(starts, offsets[:]):
        raise ValueError(f"{_OFFSETS} and {_LENGTHS} do not place the episodes one after another")
    if lengths.sum(dtype=float) > _MOST_ROWS:
        raise ValueError(f"it has more than the limit of {_MOST_ROWS:,} rows")
    return lengths, starts


def _is_picture(dtype: object, shape: tuple[int, ...]) -> bool:
    return dtype == "uint8" and len(shape) == 3 and shape[2] in (1, 3, 4)


def _column(array: Any, start: int, stop: int) -> pa.Array:
    if array.dtype.kind in "biuf":
        # The writer makes each row a chunk, and HDF5 needs kilobytes for each chunk of a read.
        slabs = [array[at : min(at + _SLAB_ROWS, stop)] for at in range(start, stop, _SLAB_ROWS)]
        return as_column(np.concatenate(slabs) if slabs else array[:0])
    return pa.array(array.asstr(errors="replace")[start:stop], pa.string())
