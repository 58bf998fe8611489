"""Where episodes and rows lie. LeRobot finds both by position, so a wrong position is wrong data."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path

from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.index_lists import parse_ranges
from dr_audit.audit.foundation.text import count
from dr_audit.audit.rules import Audit, Finding, Results, Subject, noted, rule, subjects
from dr_audit.audit.rules.integrity.common import incomplete
from dr_audit.audit.rules.integrity.counters import counters
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.dataset.info import INFO_PATH

_RANGES = Subject("only v3.0 lists ranges of rows", lambda audit: audit.dataset.info.is_v3)


@rule("integrity", about=(subjects.EPISODES, subjects.LEROBOT))
def episode_list_order(audit: Audit) -> Results:
    """The episode list repeats an episode, or in v3.0 is out of order.

    LeRobot takes the list's row N for episode N, so it would pair rows with another episode's video.

    Remedy: after a crash, run `dr-audit repair DATASET` before you resume. Otherwise sort the episode
    metadata by `episode_index`, and keep one row for each.
    """
    listed = [entry["episode_index"] for entry in audit.dataset.listing.entries]
    notes = {index: f"listed {times} times" for index, times in Counter(listed).items() if times > 1}
    if not notes and audit.dataset.info.is_v3:
        places = enumerate(zip(listed, sorted(listed), strict=True))
        notes = {index: f"it is in row {row}" for row, (index, due) in places if index != due}
    yield from noted(notes, "the episode list does not have {episodes} once and in order")


@rule("integrity", about=(subjects.column("index"), subjects.LEROBOT), caused_by=("frame-index",))
def row_index(audit: Audit) -> Results:
    """The `index` column does not count the rows in the order in which they are stored.

    LeRobot uses `index` as a row position to fetch action chunks and history, so these come from the
    wrong frames, or from another episode.

    Remedy: after a crash, run `dr-audit repair DATASET` before you resume. Otherwise, in a copy, store the
    episodes in order and renumber `index` from 0 across all data files.
    """
    found = counters(audit)
    notes = dict(found.index_breaks)
    if reason := incomplete(audit):
        yield reason
    else:
        positions = audit.shared(_positions)
        notes |= {
            episode: f"it starts at row {positions[episode]:,}, with the index {first:,.0f}"
            for episode, first in found.first_index.items()
            if first != positions[episode] and episode not in notes.keys() | found.frame_breaks.keys()
        }
    yield from noted(dict(sorted(notes.items())), "the index column is not the row's position in {episodes}")


@rule("integrity", about=(subjects.EPISODES, _RANGES), caused_by=("row-index",))
def row_range(audit: Audit) -> Results:
    """`dataset_from_index` and `dataset_to_index` are not the rows that an episode has.

    Ranges that overlap or leave holes make LeRobot sample, pad and clip in the neighbouring episode.

    Remedy: run `dr-audit repair DATASET`. It sets each range to the episode's first row and one past its
    last, counted across all data files.
    """
    if reason := incomplete(audit):
        yield reason
        return
    notes = {}
    for index, first in audit.shared(_positions).items():
        episode = audit.dataset.episodes[index]
        if episode.declared_range != (first, first + episode.length):
            said = "{}:{}".format(*episode.declared_range) if episode.declared_range else "no range"
            notes[index] = f"it has the rows {first}:{first + episode.length}, listed as {said}"
    yield from noted(notes, "the metadata gives the wrong range of rows for {episodes}")


@rule(
    "integrity",
    about=(subjects.ROWS, subjects.LEROBOT_PARQUET),
    caused_by=("file-unfinished", "file-unreadable", "path-template"),
)
def pointer_stale(audit: Audit) -> Results:
    """The metadata points to another data file than the one that holds an episode's rows.

    Training reads every data file and is not affected. LeRobot's edit tools and subset downloads follow
    the pointer, and lose the episode.

    Remedy: before any edit, correct `data_path` in `meta/info.json`, or have `dr-audit repair DATASET`
    correct the pointers.
    """
    notes = {
        episode.index: f"its rows are in {episode.rows.path}, not {episode.declared_file or 'a named file'}"
        for episode in audit.dataset.episodes.values()
        if episode.listed and episode.rows and episode.rows.path != episode.declared_file
    }
    yield from noted(
        notes,
        "the metadata points to the wrong data file for {episodes}; training still finds the rows",
        "warning",
    )


@rule("integrity", about=subjects.LEROBOT, caused_by=("dataset-empty",))
def splits_stale(audit: Audit) -> Results:
    """The `splits` of `meta/info.json` name episodes that the dataset does not have.

    Training never reads them, but dataset viewers and other loaders do.

    Remedy: correct `splits` in `meta/info.json`.
    """
    dataset = audit.dataset
    end = max([*(index + 1 for index in dataset.episodes), dataset.info.total_episodes or 0])
    wrong = [f"{name} is {said}" for name, said in dataset.info.splits.items() if _passes(said, end)]
    if wrong:
        yield Finding(
            severity="warning",
            message=f"the splits do not fit a dataset of {count(end, 'episode')}: {'; '.join(wrong)}",
            files=[INFO_PATH],
        )


def _passes(split: object, end: int) -> bool:
    try:
        return any(part.stop > end for part in parse_ranges(str(split), "splits", end))
    except AuditError:
        return True


def _positions(audit: Audit) -> dict[int, int]:
    """Each episode's first row, counted across the data files in the order in which LeRobot loads them."""
    dataset = audit.dataset
    starts, total = {}, 0
    for path, rows in sorted(_row_counts(dataset).items()):
        starts[path], total = total, total + rows
    return {e.index: starts[e.rows.path] + e.rows.start for e in dataset.episodes.values() if e.rows}


def _row_counts(dataset: Dataset) -> Counter[str]:
    counts: Counter[str] = Counter()
    for spans in dataset.rows.spans.values():
        for span in spans:
            counts[span.path] += span.count
    return counts


@rule("integrity", about=subjects.LEROBOT)
def metadata_encoding(audit: Audit) -> Results:
    """A JSON file of LeRobot's was saved with a byte order mark, or as UTF-16.

    dr-audit reads it all the same, but LeRobot does not, and fails to open the dataset. Windows editors and
    PowerShell save files like this.

    Remedy: save the file as UTF-8 without a byte order mark.
    """
    paths = [f"meta/{name}" for name in ("info.json", "stats.json", "episodes.jsonl", "tasks.jsonl")]
    if marked := [path for path in paths if _encoding(audit.dataset.root / path) != "utf-8"]:
        yield Finding(
            severity="warning",
            message=f"LeRobot cannot read {', '.join(marked)}, saved with a byte order mark or as UTF-16",
            files=marked,
        )


def _encoding(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return json.detect_encoding(file.read(4))
    return "utf-8"
