"""Hashes of what a file says, whatever its spacing, encoding, compression or row groups."""

import hashlib
import json
from collections import Counter, defaultdict
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.jsonfile import read_json
from dr_audit.audit.sources.dataset.rows import READ_ERRORS

_BATCH_BYTES = 16 * 2**20


def file_digest(path: Path, stop: Event | None = None) -> str:
    """Of the values in a JSON or Parquet file; of the bytes in any other, and in a damaged one.

    Once `stop` is set, it may raise CancelledError.
    """
    if not path.is_file():
        return "missing"
    with suppress(*READ_ERRORS, UnreadableError, RecursionError):
        if path.suffix == ".parquet":
            return _parquet_digest(path, stop)
        if path.suffix == ".json":
            return json_digest(read_json(path))
        if path.suffix == ".jsonl":
            with path.open(encoding="utf-8-sig") as lines:
                return json_digest([json_digest(json.loads(line)) for line in lines if line.strip()])
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def json_digest(document: Any) -> str:
    return hashlib.sha256(json.dumps(whole_numbers(document), sort_keys=True).encode()).hexdigest()


class TableDigest:
    """Each nested column is a stream of its own, so it does not matter where batches are cut."""

    def __init__(self) -> None:
        self._streams: dict[str, Any] = defaultdict(hashlib.sha256)
        self._rows: Counter[str] = Counter()

    def add(self, batch: pa.RecordBatch) -> None:
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            self._add(json.dumps(name), column)

    def hexdigest(self) -> str:
        return json_digest({name: stream.hexdigest() for name, stream in self._streams.items()})

    def _add(self, name: str, array: pa.Array) -> None:
        if isinstance(array, pa.ExtensionArray):
            array = array.storage
        if isinstance(array, pa.DictionaryArray):
            array = array.dictionary_decode()
        first, self._rows[name] = self._rows[name], self._rows[name] + len(array)
        if array.null_count == len(array) > 0:  # as most columns of provenance are
            self._feed(f"{name} nulls", np.arange(first, first + len(array), dtype=np.int64))
            return
        if array.null_count:
            self._feed(f"{name} nulls", np.flatnonzero(array.is_null()).astype(np.int64) + first)
            array = array.drop_null()
        if not len(array):
            return
        if isinstance(array, pa.MapArray):
            array = array.cast(pa.list_(array.type.field(0).type))
        if isinstance(array, pa.StructArray):
            for field, child in zip(array.type, array.flatten(), strict=True):
                self._add(f"{name}.{json.dumps(field.name)}", child)
        elif pa.types.is_nested(array.type):
            self._feed(f"{name} lengths", array.value_lengths().cast(pa.int64()).to_numpy())
            self._add(f"{name}[]", array.flatten())
        elif pa.types.is_primitive(array.type):
            self._feed(f"{name} {array.type}", array.to_numpy(zero_copy_only=False))
        else:
            array = array.cast(pa.large_binary())
            start, stop = np.frombuffer(array.buffers()[1], np.int64)[
                [array.offset, array.offset + len(array)]
            ]
            self._feed(f"{name} lengths", pc.binary_length(array).to_numpy())
            self._streams[f"{name} bytes"].update(memoryview(array.buffers()[2] or b"")[start:stop])

    def _feed(self, name: str, values: Any) -> None:
        self._streams[name].update(np.ascontiguousarray(values).view(np.uint8))


def _parquet_digest(path: Path, stop: Event | None) -> str:
    digest = TableDigest()
    with pq.ParquetFile(path, pre_buffer=False) as file:
        rows = max(file.metadata.num_rows * _BATCH_BYTES // max(path.stat().st_size, _BATCH_BYTES), 1)
        for batch in file.iter_batches(min(rows, 2**16), use_threads=False):
            if stop and stop.is_set():
                raise CancelledError
            digest.add(batch)
    return digest.hexdigest()


def whole_numbers(node: Any) -> Any:
    """Some editors save 1.0 as 1."""
    if isinstance(node, dict):
        return {key: whole_numbers(child) for key, child in node.items()}
    if isinstance(node, list):
        return [whole_numbers(child) for child in node]
    return int(node) if isinstance(node, float) and node.is_integer() else node
