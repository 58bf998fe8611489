"""Seeded damage of any kind to a real dataset: cut, delete, swap and retype its files and fields."""

import json
import os
import random
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import FIXTURES, SAMPLES, copy_dataset

ORIGINALS = [
    SAMPLES / "pusht",
    SAMPLES / "l11_banana_dr",
    FIXTURES / "l11_banana_dr",
    FIXTURES / "depth_ramp",
]

_ODD_JSON = [None, "text", "", -1, 0, 1e308, 2**70, 0.5, True, [], {}, [[1]], {"a": None}, float("nan")]
_ODD_VALUES = [None, -1, 0, 2**62, float("nan"), float("inf"), -1e30, "", "?", "{", [], [None], b"\xff"]
_OTHER_TYPES = [pa.string(), pa.float32(), pa.bool_(), pa.int8(), pa.binary(), pa.list_(pa.string())]


def seeds(count):
    """A sixth in every run, and the rest in the sweep. DAMAGE_SEEDS=1000:2000 tries others."""
    if chosen := os.environ.get("DAMAGE_SEEDS"):
        return range(*map(int, chosen.split(":")))
    return [pytest.param(seed, marks=[pytest.mark.sweep] * (6 * seed >= count)) for seed in range(count)]


@dataclass
class Harm:
    what: str
    plain: bool
    """It loses or misplaces data for certain, so `check` must not pass."""


def vandalized(target, seed):
    """Copy one of the originals to `target`, and damage it. Returns the original and the harm."""
    rng = random.Random(seed)
    original = ORIGINALS[seed % len(ORIGINALS)]
    copy_dataset(original, target)
    files = sorted(path for path in target.rglob("*") if path.is_file() and not path.name.startswith("."))
    files = [path for path in files if "attempts" not in path.parent.parts[len(target.parts) :]] + files[:2]
    path = rng.choice(files)
    fields = {".json": [_json_field] * 12, ".parquet": [_column, _cell, _cell, _rows] * 3}.get(
        path.suffix, []
    )
    harm = rng.choice([_cut, _delete, _swap, _garble, _folder, *fields])(rng, path, files)
    harm.what = f"{original.name}: {path.relative_to(target)}: {harm.what}"
    harm.plain &= path.name != "stats.json" and "attempts" not in path.relative_to(target).parts
    return original, harm


def _cut(rng, path, files):
    content = path.read_bytes()
    path.write_bytes(content[: rng.choice([0, 3, rng.randrange(len(content) * 9 // 10)])])
    return Harm("cut", True)


def _delete(rng, path, files):
    path.unlink()
    return Harm("deleted", "robo_genesis" not in path.name)  # as if it never had provenance


def _folder(rng, path, files):
    path.unlink()
    path.mkdir()
    return Harm("a folder in its place", True)


def _swap(rng, path, files):
    other = rng.choice([each for each in files if each != path])
    ours, theirs = path.read_bytes(), other.read_bytes()
    path.write_bytes(theirs)
    other.write_bytes(ours)
    return Harm(f"swapped with {other.name}", path.suffix != ".mp4" or other.suffix != ".mp4")


def _garble(rng, path, files):
    content = bytearray(path.read_bytes())
    start, size = rng.randrange(len(content)), rng.choice([1, 8, 200])
    content[start : start + size] = rng.randbytes(size)
    path.write_bytes(content)
    return Harm(f"{size} random bytes at {start}", False)


def _json_field(rng, path, files):
    document = node = json.loads(path.read_text())
    keys = []
    while True:
        keys.append(key := rng.choice(list(node) if isinstance(node, dict) else range(len(node))))
        if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.8):
            break
        node = node[key]
    node[key] = value = rng.choice(_ODD_JSON)
    if rng.random() < 0.2:
        del node[key]
        value = "deleted"
    path.write_text(json.dumps(document))
    return Harm(f"{keys} is {value!r}", False)


def _read(path):
    with pq.ParquetFile(path) as file:
        return file.read()


def _some_column(rng, table):
    names = [name for name in table.column_names if not name.startswith("stats/") or rng.random() < 0.05]
    return table.column_names.index(rng.choice(names))


def _column(rng, path, files):
    table = _read(path)
    place, kind = _some_column(rng, table), rng.choice([None, *_OTHER_TYPES])
    name = table.column_names[place]
    if kind is None:
        pq.write_table(table.remove_column(place), path)
        return Harm(f"without {name}", False)
    try:
        column = table[place].cast(kind, safe=False)
    except pa.ArrowException:
        column = pa.nulls(len(table), kind)
    pq.write_table(table.set_column(place, name, column), path)
    return Harm(f"{name} as {kind}", False)


def _cell(rng, path, files):
    table = _read(path)
    place, row = _some_column(rng, table), rng.randrange(len(table))
    field, values = table.field(place), table[place].to_pylist()
    while True:
        values[row] = rng.choice(_ODD_VALUES)
        with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
            pq.write_table(table.set_column(place, field, pa.array(values, field.type)), path)
            return Harm(f"{field.name} of row {row} is {values[row]!r}", False)


def _rows(rng, path, files):
    table = _read(path)
    rows = list(range(len(table)))
    changes = {"no rows": [], "a row less": rows[:-1], "rows twice": rows * 2, "rows reversed": rows[::-1]}
    what = rng.choice(list(changes))
    pq.write_table(table.take(pa.array(changes[what], pa.int64())), path)
    return Harm(what, "data" in path.parts[-3:] or (what == "no rows" and path.name != "parameters.parquet"))
