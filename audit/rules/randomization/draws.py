"""Draws, sorted into series that each have one declaration: a parameter in one collection and stage."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dr_audit.audit.catalog import DrawnParameter
from dr_audit.audit.catalog.parameters import runs_alike
from dr_audit.audit.foundation.arrays import Floats, Integers, Mask, compact, places
from dr_audit.audit.foundation.text import number
from dr_audit.audit.rules import Audit, Subject, rule
from dr_audit.audit.rules.randomization.timeline import UNKNOWN, Timeline, codes, firsts, grouped, timeline
from dr_audit.audit.sources.provenance.wide import WideArray
from dr_audit.schemas import Distribution, Draw, Parameter
from dr_audit.schemas.arrow import arrow_schema
from dr_audit.schemas.parts import Part, held, in_bucket, parts_of

Positions = NDArray[np.intp]

BASE = -1
"""In place of a stage's position: the parameter's own distribution is in force."""
ANY_STAGE = -2
"""The attempt says neither its stage nor its step."""

_DRAWN = ["frame", "value", "label", "bucket", "read_back"]
_NO_DRAWS = arrow_schema(Draw).empty_table().select(_DRAWN).append_column("row", pa.array([], pa.int64()))


@dataclass(frozen=True, eq=False)
class DrawSeries:
    name: str
    lineage: str
    declared: Parameter | None
    stage: int
    """A position in the declared stages, BASE or ANY_STAGE."""
    allowed: list[Distribution]
    """The distribution in force; several if it is not known which."""
    timeline: Timeline
    rows: Positions
    """For each draw, its attempt's place in the timeline."""
    values: Floats
    labels: list[str] | None
    """For categories: what the values are positions in."""
    frames: Integers
    buckets: Integers
    """Positions in `bucket_names`."""
    bucket_names: list[str]
    read_back: Floats
    """NaN where there is none."""

    @property
    def title(self) -> str:
        staged = self.declared and self.stage >= 0 and f" in stage {self.declared.stages[self.stage].name}"
        return self.name + (staged or "")

    @property
    def when(self) -> str:
        return self.declared.when if self.declared else "reset"

    @property
    def distribution(self) -> Distribution | None:
        return self.allowed[0] if len(self.allowed) == 1 else None

    @cached_property
    def parts(self) -> list[Part]:
        return [part for distribution in self.allowed for part in parts_of(distribution)]

    @property
    def is_array(self) -> bool:
        """It has all the elements of a wide array. They may be related, so `sample` has only the first."""
        return ".*" in self.name

    @property
    def is_continuous(self) -> bool:
        """No value should come twice by chance."""
        return self.labels is None and bool(self.parts) and all(part.shape for part in self.parts)

    def attempts(self, positions: Positions | Mask | slice = slice(None)) -> Integers:
        return self.timeline.attempt[self.rows[positions]]

    def shown(self, position: int | np.intp) -> str:
        value = float(self.values[position])
        return number(value) if self.labels is None else self.labels[int(value)]

    def outside(self, parts: list[Part]) -> Mask:
        """The draws that these parts cannot give. A draw that names its bucket must fit that one."""
        if not any(part.bucket for part in parts):
            return ~held(parts, self.values, self.labels)
        inside = np.zeros(len(self.values), bool)
        for members in grouped(self.buckets):
            name = None if (code := self.buckets[members[0]]) == UNKNOWN else self.bucket_names[code]
            inside[members] = held(in_bucket(parts, name), self.values[members], self.labels)
        return ~inside

    @cached_property
    def is_per_appearance(self) -> bool:
        """It is drawn once for each recorded appearance group."""
        groups = self.timeline.appearance[self.rows]
        if not (self.declared and self.declared.category == "appearance" and groups.all()):
            return False
        return self.when == "build" or not ((np.diff(groups) == 0) & (np.diff(self.values) != 0)).any()

    @property
    def is_countable(self) -> bool:
        """Its sample has each draw once. Equal build-time draws may be one build, or several."""
        return self.when != "build" or self.is_per_appearance

    @cached_property
    def sample(self) -> Positions:
        """The draws that were made independently, in order: repeats of a seed, build or batch count once."""
        if self.is_per_appearance:
            return firsts(self.timeline.appearance[self.rows])
        if self.when == "build":
            leading = firsts(self.rows) if self.is_array else np.arange(len(self.rows))
            return leading[firsts(self.values[leading])]
        fresh = ~self.timeline.rerun[self.rows]
        if self.when == "step" or self.is_array:
            fresh[1:] &= np.diff(self.rows) != 0  # noise may be held or filtered from step to step
        sample = np.flatnonzero(fresh)
        values, rows = self.values[sample], self.rows[sample]
        together = (np.diff(self.timeline.batch[rows]) == 0) & (np.diff(rows) != 0)
        if together.any():
            changes = np.diff(values) != 0
            by_chance = (values != np.random.default_rng(0).permutation(values)).mean()
            if changes[together].mean() <= by_chance / 2:
                return sample[firsts(self.timeline.batch[rows])]
        return self.timeline.shared(sample)


def stages_in_force(declared: Parameter, line: Timeline, rows: Positions) -> Integers:
    """For each attempt, the stage that it names, or else the one that its step has reached."""
    if not declared.stages:
        return np.full(len(rows), BASE)
    names, steps = line.stage[rows], line.step[rows]
    stages = np.where(names == UNKNOWN, ANY_STAGE, BASE)
    timed = sorted((s.start_step, i) for i, s in enumerate(declared.stages) if s.start_step is not None)
    if timed:
        starts, positions = zip(*timed, strict=True)
        reached = np.array([BASE, *positions])[np.searchsorted(starts, steps, side="right")]
        stages = np.where(steps == UNKNOWN, stages, reached)
    for position, stage in enumerate(declared.stages):
        if stage.name in line.stages:
            stages[names == line.stages.index(stage.name)] = position
    return stages


def declarations(audit: Audit) -> dict[str, list[tuple[str, Parameter | None, list[int]]]]:
    """By name: each collection's distinct declarations, with the positions of the runs that made them.

    None stands for the runs that do not declare it. Runs that only copy another are left out.
    """
    provenance = audit.catalog.provenance
    found = {}
    judged: list[DrawnParameter | WideArray] = [p for p in audit.catalog.parameters if not p.statistic]
    for parameter in [*judged, *provenance.arrays]:
        kinds = {run: kind for kind, runs in enumerate(runs_alike(parameter.by_run)) for run in runs}
        alike: dict[tuple[str, int | None], tuple[str, Parameter | None, list[int]]] = {}
        for position, run in enumerate(provenance.runs):
            declared, lineage = parameter.by_run.get(run.run_id), provenance.lineages[run.run_id]
            if not run.copy_of:
                key = lineage, kinds.get(run.run_id)
                alike.setdefault(key, (lineage, declared, []))[2].append(position)
        found[parameter.name] = list(alike.values())
    return found


def all_series(audit: Audit) -> list[DrawSeries]:
    """Draws that are not finite are left out."""
    line, declared_as = audit.shared(timeline), audit.shared(declarations)
    provenance, names = audit.catalog.provenance, list(declared_as)
    code_of = {name: code for code, name in enumerate(names)}
    # The elements of a wide array make one series.
    code_of |= {element: code_of[array.name] for array in provenance.arrays for element in array.elements}
    parts: dict[str, list[pa.Table]] = defaultdict(list)
    for parameters, table in provenance.draws.coded(code_of, ["attempt", *_DRAWN]):
        rows = places(line.attempt, table["attempt"].to_numpy()).astype(np.min_scalar_type(len(line.attempt)))
        filled = {
            name: table[name].combine_chunks() for name in _DRAWN if table[name].null_count < len(table)
        }
        draws = pa.table({"row": rows, **filled})
        for members in grouped(parameters.astype(np.int16)):
            parts[names[parameters[members[0]]]].append(draws.take(members))
    found: list[DrawSeries] = []
    for name in (name for name in names if name in parts):
        own = pa.concat_tables([_NO_DRAWS, *parts.pop(name)], promote_options="permissive")
        found += _series_of(name, own, declared_as[name], line)
    return found


def _series_of(
    name: str, draws: pa.Table, declared_as: list[tuple[str, Parameter | None, list[int]]], line: Timeline
) -> Iterator[DrawSeries]:
    rows = draws["row"].to_numpy()
    frames = pc.fill_null(draws["frame"], UNKNOWN).to_numpy()
    numbers, read_back = draws["value"].to_numpy(), draws["read_back"].to_numpy()
    (label, labels), (buckets, bucket_names) = codes(draws["label"]), codes(draws["bucket"])
    order = np.arange(len(rows)) if (np.diff(rows) > 0).all() else np.lexsort((frames, rows))
    order = order[(np.isfinite(numbers) | (label != UNKNOWN))[order]]
    owner = np.full(int(line.run.max(initial=0)) + 1, UNKNOWN)
    for position, (_, _, runs) in enumerate(declared_as):
        owner[[run for run in runs if run < len(owner)]] = position
    owners = owner[line.run[rows]]
    order = order[owners[order] != UNKNOWN]
    for members in (order[each] for each in grouped(owners[order])):
        lineage, declared, _ = declared_as[owners[members[0]]]
        is_label = label[members] != UNKNOWN
        for within, stage, allowed in _by_stage(declared, line, rows[members], frames[members]):
            for at in (members[within[each]] for each in grouped(is_label[within])):
                named = label[at[0]] != UNKNOWN
                values: Any = label[at].astype(float) if named else numbers[at]
                yield DrawSeries(
                    *(name, lineage, declared, stage, allowed, line, line.shared(rows[at]), values),
                    *(labels if named else None, compact(frames[at]), compact(buckets[at]), bucket_names),
                    compact(read_back[at]),
                )


def _by_stage(
    declared: Parameter | None, line: Timeline, rows: Positions, frames: Integers
) -> Iterator[tuple[Positions, int, list[Distribution]]]:
    base = [declared.distribution] if declared and declared.distribution else []
    if declared is None or not declared.stages:
        # Where no range is declared, it may be the stage that moves the draws.
        for members in grouped(np.zeros(len(rows)) if base else line.stage[rows]):
            yield members, BASE, base
        return
    staged = [stage.distribution for stage in declared.stages]
    stages = stages_in_force(declared, line, rows)
    unsure = (frames > 0) & (stages != ANY_STAGE) & (stages < len(staged) - 1) & _outlasts(line, rows, stages)
    for members in grouped(stages * 2 + unsure):
        stage = int(stages[members[0]])
        own = base + staged if stage == ANY_STAGE else base if stage == BASE else [staged[stage]]
        later = staged[stage + 1 :] if unsure[members[0]] and own else []
        yield members, stage, own + later


def _outlasts(line: Timeline, rows: Positions, stages: Integers) -> Mask:
    """An environment's last attempt in a stage may still be drawing when the next stage begins."""
    _, turn = np.unique(line.env[rows] * (int(stages.max()) + 3) + stages + 2, return_inverse=True)
    last = np.zeros(turn.max() + 1, np.intp)
    np.maximum.at(last, turn, rows)
    return np.asarray(rows == last[turn])


def any_series(lacking: str, test: Callable[[DrawSeries], object]) -> Subject:
    return Subject(lacking, lambda audit: any(map(test, audit.shared(all_series))))


draw_rule = partial(rule, "randomization", needs=("provenance",))

NUMBERS = any_series("no draws that are numbers", lambda series: series.labels is None)
CONTINUOUS = any_series("no draws from a continuous range", lambda series: series.is_continuous)
