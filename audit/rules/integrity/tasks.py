"""The task list, and the rows and episodes that refer to it."""

from collections import Counter

import numpy as np

from dr_audit.audit.foundation.text import named
from dr_audit.audit.rules import Audit, Finding, NotChecked, Results, noted, row_measure, rule, subjects
from dr_audit.audit.sources.dataset import RowBatch

_NO_TASKS = NotChecked("the task list cannot be read")


@row_measure
def _task_uses(audit: Audit, batch: RowBatch) -> list[tuple[int, float]]:
    """Each episode with each task index in its rows."""
    if "task_index" not in batch.values:
        return []
    tasks = np.nan_to_num(batch.values["task_index"][:, 0], nan=-1)
    changes = np.union1d(batch.offsets[:-1], np.flatnonzero(tasks[1:] != tasks[:-1]) + 1)
    episodes = np.array(batch.episodes)[np.searchsorted(batch.offsets, changes, side="right") - 1]
    return list(dict.fromkeys(zip(episodes.tolist(), tasks[changes].tolist(), strict=True)))


def _task_list(audit: Audit) -> str:
    return "meta/tasks.parquet" if audit.dataset.info.is_v3 else "meta/tasks.jsonl"


def _is_unreadable(audit: Audit) -> bool:
    return any(fault.path == _task_list(audit) for fault in audit.dataset.listing.faults)


@rule("integrity", about=subjects.LEROBOT)
def task_list(audit: Audit) -> Results:
    """The task list repeats an index, has a task without text, or in v3.0 is out of position.

    LeRobot takes the list's row N as the instruction for `task_index` N, so a language-conditioned policy
    would learn from the wrong one.

    Remedy: keep one row for each task, with its text, in the order of `task_index` from 0.
    """
    listing = audit.dataset.listing
    listed = [entry["task_index"] for entry in listing.task_entries]
    misplaced = [index for row, index in enumerate(listed) if index != row and audit.dataset.info.is_v3]
    problems = [
        ("error", "repeats", [index for index, times in Counter(listed).items() if times > 1]),
        ("error", "has the wrong row for", misplaced),
        (
            "warning",
            "has no text for",
            [i for i, text in listing.tasks.items() if text.strip() in ("", "None")],
        ),
    ]
    for severity, what, tasks in [problem for problem in problems if problem[2]][:1]:
        yield Finding(
            severity="error" if severity == "error" else "warning",
            message=f"{_task_list(audit)} {what} {named('task', tasks)}",
            files=[_task_list(audit)],
        )


@rule("integrity", about=subjects.column("task_index"), caused_by=("task-list",))
def task_unknown(audit: Audit) -> Results:
    """Rows have a `task_index` that the task list does not have.

    LeRobot fails at the first such row.

    Remedy: restore the task list from a good copy, or correct `task_index` in the rows.
    """
    if _is_unreadable(audit):
        yield _NO_TASKS
        return
    tasks = audit.dataset.listing.tasks
    uses = (use for batch in audit.measured(_task_uses) for use in batch)
    yield from noted(
        {episode: f"task_index {task:g}" for episode, task in uses if task not in tasks},
        f"the rows of {{episodes}} name a task that {_task_list(audit)} does not have",
    )


@rule("integrity", about=(subjects.column("task_index"), subjects.LEROBOT), caused_by=("task-list",))
def task_mismatch(audit: Audit) -> Results:
    """An episode's rows have another task than the episode list gives it.

    Training takes the rows' task, while `eval_split` and dataset viewers take the list's. A merge that
    did not renumber tasks does this.

    Remedy: correct `task_index` in the rows, or `tasks` in the episode metadata.
    """
    if _is_unreadable(audit):
        yield _NO_TASKS
        return
    listing = audit.dataset.listing
    listed = {entry["episode_index"]: entry.get("tasks") for entry in listing.entries}
    notes = {}
    for episode, task in (use for batch in audit.measured(_task_uses) for use in batch):
        said = listed.get(episode)
        texts = [text for text in (said if isinstance(said, list) else [said]) if isinstance(text, str)]
        if texts and (text := listing.tasks.get(task, "")) not in ("", "None", *texts):  # type: ignore[call-overload]
            notes[episode] = f"its rows have {text!r}, the list {texts[0]!r}"
    yield from noted(notes, "the rows and the episode list disagree on the task of {episodes}")
