"""The rows and the listing of the episodes that stay, numbered from 0; and the files that hold none."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dr_audit.audit.analyses.repair.edits import Edit
from dr_audit.audit.analyses.repair.survey import DATA, EPISODES, Block, Survey
from dr_audit.audit.foundation.text import count, named
from dr_audit.audit.sources.dataset.episodes import Entry

_PLACE = re.compile(r".*/chunk-(\d+)/file-(\d+)\.parquet")
_COLLECTOR_CHECKPOINT = ".checkpoint.zip"

# A block, with its new episode number and first index.
_Placed = tuple[Block, int, int]


def table_edits(survey: Survey) -> Iterator[Edit]:
    rows: dict[str, list[_Placed]] = defaultdict(list)
    listings: dict[str, dict[int, Entry]] = defaultdict(dict)
    starts = accumulate((whole.block.length for whole in survey.kept), initial=0)
    for number, (whole, start) in enumerate(zip(survey.kept, starts, strict=False)):
        rows[whole.block.path].append((whole.block, number, start))
        stop = start + whole.block.length
        due = {"episode_index": number, "dataset_from_index": start, "dataset_to_index": stop}
        due |= _pointer(DATA, whole.block.path) | _pointer(EPISODES, whole.listing)
        listings[whole.listing][whole.row] = {name: due.get(name, old) for name, old in whole.entry.items()}
    for path, blocks in survey.blocks.items():
        staying = {block for block, *_ in rows[path]}
        if strays := [block for block in blocks if block not in staying]:
            episodes = named("episode", [block.episode for block in strays])
            reason = f"{count(sum(b.length for b in strays), 'row')} that no whole episode uses ({episodes})"
        elif any(
            (block.episode, block.first_index) != (number, start) for block, number, start in rows[path]
        ):
            reason = "its episodes are renumbered"
        else:
            continue
        yield Edit(path, reason, partial(_write_rows, survey.root / path, rows[path]) if staying else None)
    for path, entries in survey.entries.items():
        if not listings[path]:
            yield Edit(path, "it lists no whole episode")
        elif list(listings[path].values()) != entries:
            write = partial(_write_listing, survey.root / path, listings[path])
            yield Edit(path, "it is to list the whole episodes, where they are", write)


def leftover_edits(survey: Survey) -> Iterator[Edit]:
    for path, fault in survey.faults.items():
        yield Edit(path, str(fault).removeprefix(path).strip())
    used = {video for whole in survey.kept for video in whole.videos}
    for path in survey.files("videos/*/chunk-*/file-*.mp4"):
        if path not in used and path not in survey.faults:
            yield Edit(path, "no whole episode is in it")
    for folder in survey.files("tmp????????/"):
        if all(path.suffix == ".mp4" for path in (survey.root / folder).iterdir()):
            yield Edit(folder, "LeRobot was encoding a video in it")
    for path in survey.files(_COLLECTOR_CHECKPOINT):
        yield Edit(path, "the collector no longer needs it")


def _pointer(prefix: str, path: str) -> dict[str, int]:
    place = _PLACE.fullmatch(path)
    return {f"{prefix}/chunk_index": int(place[1]), f"{prefix}/file_index": int(place[2])} if place else {}


def _with(table: pa.Table, **columns: object) -> pa.Table:
    for name, values in columns.items():
        field = table.schema.field(name)
        table = table.set_column(table.schema.get_field_index(name), field, pa.array(values, field.type))
    return table


def _write_rows(source: Path, placed: list[_Placed], target: Path) -> None:
    """A row group for each episode, as LeRobot writes."""
    table = pq.ParquetFile(source).read()
    with pq.ParquetWriter(target, table.schema) as writer:
        for block, number, start in placed:
            rows, index = table.slice(block.start, block.length), np.arange(start, start + block.length)
            writer.write_table(_with(rows, episode_index=np.full_like(index, number), index=index))


def _write_listing(source: Path, entries: dict[int, Entry], target: Path) -> None:
    table = pq.ParquetFile(source).read().take(list(entries))
    columns = {name: [entry[name] for entry in entries.values()] for name in next(iter(entries.values()))}
    pq.write_table(_with(table, **columns), target)
