"""Any table with a row for each rollout."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.text import some, suggestion
from dr_audit.audit.sources.rollouts.log import Log, LogFormat, LogRequest
from dr_audit.audit.sources.rollouts.rows import logs_of
from dr_audit.audit.sources.tables import TABLE_SUFFIXES, USUAL_NAMES, find_roles, read_table

_ROLES = {
    **USUAL_NAMES,
    "episode_index": (*USUAL_NAMES["episode_index"], "rollout", "rollout_id", "trial", "index"),
    "policy": ("policy_name", "checkpoint"),
    "training_seed": ("train_seed", "policy_seed"),
    "case": ("case_id", "case_name", "init_state_id"),
    "scene": ("scene_id", "scene_seed", "build", "build_id"),
    "base_task": (),
    "error": ("harness_error", "exception"),
    "video": ("video_path",),
}
_RESULTS = "results"
# What a rollout leads to goes with its outcome, and explains nothing.
_RESULT = re.compile(
    r"(?i)(^|[\W_])(rewards?|returns?|score|duration|elapsed|timestamp|progress|final|metrics|success)($|[\W_])"
)


class RolloutTable(LogFormat):
    name = "a table"
    is_general = True

    def recognizes(self, path: Path) -> bool:
        return path.suffix.lower() in TABLE_SUFFIXES and path.is_file()

    def read(self, request: LogRequest) -> Iterator[Log]:
        table, mapped = read_table(request.path), dict(request.roles)
        results = [name for name in mapped.pop(_RESULTS, "").split(",") if name]
        for name in set(results) - table.cells.keys():
            raise UnreadableError(f"it has no column {name}{suggestion(name, table.cells)}")
        roles = find_roles(table, mapped, _ROLES)
        # A fraction under that name is a distance from the goal.
        if (
            "error" in roles
            and pc.any(pc.match_substring_regex(table.cells[roles["error"]], r"^-?\d*[.,]\d*[1-9]")).as_py()
        ):
            results.append(roles.pop("error"))
        others = [name for name in table.cells if name not in roles.values()]
        if _RESULTS not in request.roles:
            results += filter(_RESULT.search, others)
        if "scene" in roles and table.numbers_or_names(roles["scene"]).type == pa.string():
            others.append(roles["scene"])
        roles.pop("episode_index", None)  # a position, which identifies nothing
        notes = [f"Taken as results, and not as factors: {some(results, 8)}."] * bool(results)
        draws = {name: name for name in others if name not in results}
        return logs_of(request.path, replace(table, notes=[*table.notes, *notes]), roles, draws, "table")
