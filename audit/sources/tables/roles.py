"""Which column of a table says what about an attempt."""

import re
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.foundation.errors import UnreadableError
from dr_audit.audit.foundation.text import some, suggestion
from dr_audit.audit.foundation.work import in_parallel
from dr_audit.audit.sources.source_records import Grouping, SourceRecords, attempt_table
from dr_audit.audit.sources.tables.table import Table
from dr_audit.schemas import APPEARANCE

USUAL_NAMES: Mapping[str, Sequence[str]] = {
    "episode_index": ("episode", "episode_idx", "episode_ix", "episode_id", "episode_number", "ep", "ep_idx"),
    "seed": ("episode_seed", "env_seed", "reset_seed", "runtime_seed", "random_seed", "rng_seed"),
    "outcome": ("success", "is_success", "succeeded", "successful", "task_success", "result", "status"),
    "failure_reason": ("fail_reason", "failure_mode"),
    "frame_count": (
        "length",
        "episode_length",
        "frames",
        "num_frames",
        "n_frames",
        "steps",
        "num_steps",
        "n_steps",
        "elapsed_steps",
    ),
    "task": ("instruction", "language_instruction", "task_description", "task_name"),
    "appearance_seed": ("visual_seed", "texture_seed"),
}
"""By role: other names of its column, in order of preference after the role's own."""

# Such as `dr.seed` or `metrics.success`. Another start changes the meaning, as in `light.seed`.
_WRAPPERS = re.compile(r"^(dr|sim|env|meta|metadata|info|metrics|next|observation|reset_kwargs)[./]")

_OUTCOMES = {
    "success": (
        "true",
        "t",
        "1",
        "yes",
        "y",
        "succeeded",
        "successful",
        "ok",
        "pass",
        "passed",
        "wahr",
        "vrai",
        "verdadero",
    ),
    "failure": (
        "false",
        "f",
        "0",
        "no",
        "n",
        "fail",
        "failed",
        "unsuccessful",
        "timeout",
        "falsch",
        "faux",
        "falso",
    ),
    "crashed": ("crash", "error", "exception"),
    None: ("unknown",),
}


def find_roles(
    table: Table, mapped: Mapping[str, str], usual: Mapping[str, Sequence[str]] = USUAL_NAMES
) -> dict[str, str]:
    """By role, its column: the one that `mapped` names, or else one with a usual name. `""` names none."""
    roles = {}
    for role, column in mapped.items():
        if role not in usual:
            raise UnreadableError(f"--map: {role} is not one of the roles {', '.join(usual)}")
        if column and not (found := column if column in table.cells else _named(table, column)):
            hint = suggestion(column, table.cells) or f": it has {some(table.cells, 8)}"
            raise UnreadableError(f"it has no column {column}{hint}")
        if column and found:
            roles[role] = found
    for role, names in usual.items():
        columns = (_named(table, name) for name in (role, *names) if role not in mapped)
        if free := next((each for each in columns if each and each not in roles.values()), None):
            roles[role] = free
    return roles


def table_records(table: Table, roles: Mapping[str, str], collector: str = "table") -> SourceRecords:
    """Every column that has no role is a draw. One with a role of the caller's own is left to the caller."""

    def whole(role: str) -> pa.Array | None:
        try:
            return table.whole_numbers(roles[role], none_below_zero=True) if role in roles else None
        except UnreadableError as error:
            raise UnreadableError(f"{error}. If that column is not the {role}, add --map {role}=") from error

    attempts = attempt_table(
        name=table.places,
        episode_index=whole("episode_index"),
        frame_count=whole("frame_count"),
        seed=table.seeds(roles["seed"]) if "seed" in roles else None,
        outcome=_stated_outcomes(table, roles),
        **{role: table.texts(roles[role]) for role in ("failure_reason", "task") if role in roles},
    )
    drawn = [name for name in table.cells if name not in roles.values()]
    others = dict(zip(drawn, in_parallel(table.numbers_or_names, drawn), strict=True))
    look = roles.get("appearance_seed")
    return SourceRecords(
        collector,
        attempts,
        draws={name: column for name, column in others.items() if column.null_count < len(column)},
        groups={APPEARANCE: Grouping(seed=table.seeds(look))} if look else {},
        notes=table.notes,
    )


def _stated_outcomes(table: Table, roles: Mapping[str, str]) -> pa.Array | None:
    if "outcome" in roles:
        return outcomes(table, roles["outcome"])
    if "failure_reason" in roles:
        return pc.if_else(table.texts(roles["failure_reason"]).is_valid(), "failure", "success")
    return None


def outcomes(table: Table, column: str) -> pa.Array:
    words = {word: outcome for outcome, others in _OUTCOMES.items() for word in (outcome, *others) if word}
    texts = pc.replace_substring_regex(pc.utf8_lower(table.texts(column)), r"^([01])[.,]0*$", r"\1")
    places = pc.index_in(texts, pa.array(words))
    if places.null_count > texts.null_count:
        why = "is not an outcome: write true or false, or name another column with --map outcome=COLUMN"
        table.refuse(column, pc.and_(places.is_null(), texts.is_valid()), why)
    return pa.array(words.values(), pa.string()).take(places)


def _named(table: Table, name: str) -> str | None:
    found = [column for column in table.cells if _bare(column) == _bare(name)]
    found = [column for column in found if not _WRAPPERS.match(column)] or found
    if found[1:]:
        raise UnreadableError(f"both {found[0]} and {found[1]} could be {name}: choose one with --map")
    return found[0] if found else None


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", _WRAPPERS.sub("", name.casefold()))
