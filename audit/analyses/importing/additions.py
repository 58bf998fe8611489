"""What the dataset says of its own episodes, in columns or pixels, added to the attempts that made them.

A run gains only the fields, parameters and kinds of group that it lacks altogether, and lists them. So they
can be taken out again, to be replaced, or to be given to the run of a corrected source.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.analyses.importing.runs import LinkedRun
from dr_audit.schemas import APPEARANCE, Attempt, Draw, Parameter
from dr_audit.schemas.arrow import arrow_schema, with_columns
from dr_audit.schemas.records import Addition
from dr_audit.schemas.store import RunRecords

_FIELDS = ("seed", "outcome", "failure_reason", "task", "metrics")


@dataclass(frozen=True)
class Facts:
    """One kind's facts about episodes. In both tables, `attempt_index` is the episode's index."""

    kind: str
    inferred: bool
    parameters: list[Parameter]
    attempts: pa.Table
    draws: pa.Table

    @property
    def episodes(self) -> set[int]:
        return set(self.attempts["attempt_index"].to_pylist())


def all_of(run: LinkedRun, kind: str, inferred: bool) -> Facts:
    """The facts of a source that describes episodes."""
    return _facts(run, _held(run.records, kind, inferred))


def added_to(runs: Iterable[LinkedRun]) -> dict[str, Facts]:
    """By kind: the facts that earlier imports added to these runs."""
    found: dict[str, Facts] = {}
    for run in runs:
        for facts in (_facts(run, addition) for addition in run.origin.additions):
            if other := found.get(facts.kind):
                facts = replace(
                    facts,
                    parameters=list(
                        {each.name: each for each in other.parameters + facts.parameters}.values()
                    ),
                    attempts=pa.concat_tables([other.attempts, facts.attempts]),
                    draws=pa.concat_tables([other.draws, facts.draws]),
                )
            found[facts.kind] = facts
    return found


def without_additions(run: LinkedRun) -> LinkedRun:
    if not (additions := run.origin.additions):
        return run
    fields, parameters, groups = (
        {name for addition in additions for name in getattr(addition, part)}
        for part in ("fields", "parameters", "groups")
    )
    held = _held(run.records, "", False)
    own = Addition(
        kind="",
        fields=[name for name in held.fields if name not in fields],
        parameters=[name for name in held.parameters if name not in parameters],
        groups=[name for name in held.groups if name not in groups],
    )
    return _listing(replace(run, records=_only(run.records, own)), [])


def with_facts(run: LinkedRun, facts: Facts) -> LinkedRun:
    records, held = run.records, _held(run.records, "", False)
    rows = pc.index_in(run.episodes, facts.attempts["attempt_index"].combine_chunks())
    owners = pc.index_in(facts.draws["attempt_index"], run.episodes)
    draws = with_columns(facts.draws, attempt_index=records.attempts["attempt_index"].take(owners))
    offered = RunRecords(
        records.run, facts.parameters, facts.attempts.take(rows), draws.filter(owners.is_valid())
    )
    has = _held(offered, facts.kind, facts.inferred)
    # Appearance draws make groups of their own.
    looks = [APPEARANCE] * any(each.category == APPEARANCE for each in records.parameters)
    addition = has.model_copy(
        update={
            "fields": [name for name in has.fields if name not in held.fields],
            "parameters": [name for name in has.parameters if name not in held.parameters],
            "groups": [name for name in has.groups if name not in held.groups + looks],
        }
    )
    if not (addition.fields or addition.parameters or addition.groups):
        return run
    gained = _only(offered, addition)
    columns = {name: gained.attempts[name] for name in addition.fields}
    if "outcome" in columns:
        columns["outcome"] = columns["outcome"].fill_null("unknown")
    if addition.groups:
        both = zip(*(each.attempts["groups"].to_pylist() for each in (records, gained)), strict=True)
        columns["groups"] = _as_groups([[*(ours or ()), *(theirs or ())] for ours, theirs in both])
    draws = pa.concat_tables([records.draws.cast(arrow_schema(Draw)), gained.draws]).sort_by("attempt_index")
    attempts = with_columns(records.attempts, **columns)
    joined = RunRecords(records.run, records.parameters + gained.parameters, attempts, draws)
    return _listing(replace(run, records=joined), [*run.origin.additions, addition])


def _held(records: RunRecords, kind: str, inferred: bool) -> Addition:
    """The names of all that a run has."""
    attempts = records.attempts
    fields = [name for name in _FIELDS if attempts[name].null_count < len(attempts)]
    if not pc.any(pc.not_equal(attempts["outcome"], "unknown")).as_py() and "outcome" in fields:
        fields.remove("outcome")
    groups = pc.struct_field(pc.list_flatten(attempts["groups"]), "name").unique().to_pylist()
    parameters = [each.name for each in records.parameters]
    return Addition(kind=kind, inferred=inferred, fields=fields, parameters=parameters, groups=groups)


def _only(records: RunRecords, names: Addition) -> RunRecords:
    attempts, draws = records.attempts, records.draws.cast(arrow_schema(Draw))
    blank = {
        name: pa.nulls(len(attempts), attempts[name].type) for name in _FIELDS if name not in names.fields
    }
    if "outcome" in blank:
        blank["outcome"] = pa.repeat("unknown", len(attempts))
    groups = [[g for g in own or () if g["name"] in names.groups] for own in attempts["groups"].to_pylist()]
    return RunRecords(
        records.run,
        [each for each in records.parameters if each.name in names.parameters],
        with_columns(attempts, groups=_as_groups(groups), **blank),
        draws.filter(pc.is_in(draws["parameter"], pa.array(names.parameters, pa.string()))),
    )


def _facts(run: LinkedRun, addition: Addition) -> Facts:
    records = _only(run.records, addition)
    rows = pc.index_in(records.draws["attempt_index"], records.attempts["attempt_index"].combine_chunks())
    attempts, draws = (
        with_columns(table, attempt_index=episodes).filter(episodes.is_valid())
        for table, episodes in ((records.attempts, run.episodes), (records.draws, run.episodes.take(rows)))
    )
    return Facts(addition.kind, addition.inferred, records.parameters, attempts, draws)


def _as_groups(groups: list[list[dict[str, Any]]]) -> pa.Array:
    kind = arrow_schema(Attempt).field("groups").type
    return pa.array(groups, kind) if any(chain(*groups)) else pa.nulls(len(groups), kind)


def _listing(run: LinkedRun, additions: list[Addition]) -> LinkedRun:
    listed = run.records.run.model_copy(
        update={"imported": run.origin.model_copy(update={"additions": additions})}
    )
    return replace(run, records=replace(run.records, run=listed))
