"""The files that sum up the episodes: the totals, the statistics and the tasks."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dr_audit.audit.analyses.repair.edits import Edit
from dr_audit.audit.analyses.repair.survey import BeyondRepairError, Survey
from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.jsonfile import read_json
from dr_audit.audit.sources.dataset.info import INFO_PATH
from dr_audit.audit.sources.dataset.rows import READ_ERRORS
from dr_audit.audit.sources.dataset.stats import STATS_PATH

_TASKS_PATH = "meta/tasks.parquet"
# LeRobot reads the tasks with pandas, and needs their text as the index.
_TASK_AS_INDEX = {
    "index_columns": ["task"],
    "columns": [{"name": "task", "field_name": "task", "pandas_type": "unicode", "numpy_type": "object"}],
}


def summary_edits(survey: Survey) -> Iterator[Edit]:
    root, kept = survey.root, survey.kept
    try:
        tasks = pq.read_metadata(root / _TASKS_PATH).num_rows
    except READ_ERRORS:
        texts = _tasks_of_episodes(survey)
        tasks = len(texts)
        if texts or (root / _TASKS_PATH).exists():
            yield Edit(_TASKS_PATH, "it cannot be read", partial(_write_tasks, texts) if texts else None)
    info = read_json(root / INFO_PATH)
    totals = {"total_episodes": len(kept), "total_frames": sum(whole.block.length for whole in kept)}
    recounted = any(info.get(name) != total for name, total in totals.items())
    if not kept:
        yield from (Edit(path, "it describes no whole episode") for path in survey.files(STATS_PATH))
    elif (recounted or not _is_json(root / STATS_PATH)) and (stats := _pooled_stats(survey)):
        yield Edit(STATS_PATH, "it is to describe the whole episodes", partial(_write_json, stats))
    if recounted or info.get("total_tasks") != tasks:
        due = info | totals | {"total_tasks": tasks}
        if info.get("splits") in ({}, {"train": f"0:{info.get('total_episodes')}"}):
            due["splits"] = {"train": f"0:{len(kept)}"} if kept else {}
        changes = [
            f"{n} {info.get(n)} to {due[n]}" for n in (*totals, "total_tasks") if info.get(n) != due[n]
        ]
        yield Edit(INFO_PATH, ", ".join(changes), partial(_write_json, due))


def _is_json(path: Path) -> bool:
    try:
        read_json(path)
    except UnreadableError:
        return False
    return True


def _write_json(document: dict[str, Any], target: Path) -> None:
    target.write_text(json.dumps(document, indent=4))


def _tasks_of_episodes(survey: Survey) -> list[str]:
    """An episode with one task tells which text its rows' number stands for."""
    texts = {w.block.first_task: w.entry["tasks"][0] for w in survey.kept if len(w.entry["tasks"]) == 1}
    if {text for whole in survey.kept for text in whole.entry["tasks"]} - set(texts.values()):
        raise BeyondRepairError(survey.root, f"{_TASKS_PATH} is lost, and the episodes do not tell its order")
    return [texts.get(number, f"unused task {number}") for number in range(max(texts, default=-1) + 1)]


def _write_tasks(texts: list[str], target: Path) -> None:
    columns = {"task_index": range(len(texts)), "task": texts}
    pq.write_table(pa.table(columns, metadata={"pandas": json.dumps(_TASK_AS_INDEX)}), target)


def _pooled_stats(survey: Survey) -> dict[str, dict[str, Any]]:
    """From each episode's own, which LeRobot stores in the listing. Quantiles are averaged, as it does."""
    rows = defaultdict(list)
    features: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for whole in survey.kept:
        rows[whole.listing].append(whole.row)
    for path, chosen in rows.items():
        table = pq.ParquetFile(survey.root / path).read().take(chosen)
        for column in table.column_names:
            if column.startswith("stats/"):
                feature, _, name = column.removeprefix("stats/").rpartition("/")
                features[feature][name] += table[column].to_pylist()
    pooled = {}
    for feature, lists in features.items():
        parts = {name: np.array(values, float) for name, values in lists.items()}
        counts = parts.pop("count").reshape(-1)
        stats = {name: np.average(values, axis=0, weights=counts) for name, values in parts.items()}
        spread = parts["std"] ** 2 + (parts["mean"] - stats["mean"]) ** 2
        stats |= {"min": parts["min"].min(axis=0), "max": parts["max"].max(axis=0)}
        stats |= {"std": np.sqrt(np.average(spread, axis=0, weights=counts)), "count": counts.sum(dtype=int)}
        pooled[feature] = {name: np.atleast_1d(value).tolist() for name, value in stats.items()}
    return pooled
