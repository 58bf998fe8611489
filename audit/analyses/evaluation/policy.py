"""A policy's rollouts in a catalog: what came of each, which case it ran, and what it shares with others."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dr_audit.audit.analyses.importing.runs import as_run
from dr_audit.audit.analyses.triage.sample import combine
from dr_audit.audit.catalog import Catalog, DrawnParameter, identifier, literal
from dr_audit.audit.foundation.arrays import Floats, Integers, Mask
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.sources.provenance.load import Provenance
from dr_audit.audit.sources.rollouts.log import Log, LogRequest, read_logs, without_episodes
from dr_audit.audit.sources.source_records import SourceRecords
from dr_audit.schemas import APPEARANCE
from dr_audit.schemas.arrow import with_columns
from dr_audit.schemas.records import Import
from dr_audit.schemas.store import RunRecords

JUDGED = "outcome IN ('success', 'failure')"
"""Any other rollout is a harness error, which says nothing about the policy."""

Keys = NDArray[np.uint64]
"""A hash for each rollout, which means the same in every policy."""

TASK, CASE, SEED = "task", "case", "seed"

_GLANCE = 2_000
_CHANCE = 1e-3


class Policy:
    """Each of its logs is one training seed. Arrays have an item for each row of `attempts`."""

    def __init__(self, name: str, logs: Sequence[Log]) -> None:
        self.name, self.logs = name, logs
        runs = [
            _renamed(records, f"seed{place + 1}-{number}") if logs[1:] else records
            for place, log in enumerate(logs)
            for number, records in enumerate(map(_as_run, log.runs))
        ]
        self.catalog = Catalog(without_episodes(logs[0].path.resolve()), Provenance(runs, []))
        self.attempts = self.catalog.provenance.numbers
        self.training_seeds: Integers = np.repeat(np.arange(len(logs)), [len(log) for log in logs])
        cases = [pa.nulls(len(log), pa.string()) if log.cases is None else log.cases for log in logs]
        self.catalog.attach("cases", pa.table({"attempt": self.attempts, "name": pa.chunked_array(cases)}))
        self.succeeded: Mask = self.column("outcome = 'success'")
        self.judged: Mask = self.column(JUDGED)
        self.everything: Mask = np.ones(len(self.attempts), bool)
        self._unique = f"hash(attempt, {literal(name)})"

    def column(self, sql: str) -> NDArray[Any]:
        """An expression over `_joined`."""
        table = self.catalog.table(f"SELECT {sql} FROM {_joined(sql)} ORDER BY attempt")
        values: NDArray[Any] = table.column(0).to_numpy()
        return values

    @cached_property
    def marks(self) -> dict[str, str]:
        """By name, the SQL of all that is known to tell its cases apart."""
        marks = {TASK: "a.task", CASE: "c.name", SEED: "if(a.seed_scope = 'attempt', a.seed, NULL)"}
        known = self.catalog.rows(f"""
            SELECT count(a.task) AS task, (SELECT count(name) FROM cases) AS "case",
                count({marks[SEED]}) AS seed, count(a.appearance) AS appearance
            FROM attempts a
        """)[0]
        marks = {name: sql for name, sql in (marks | {APPEARANCE: "g.scene"}).items() if known[name]}
        groups = [name for name in self.catalog.columns("attempts") if name.startswith("groups.")]
        marks |= {name: f"a.{identifier(name)}" for name in groups}
        for parameter in self.conditions:
            value = f"a.{parameter.sql}"
            marks[f"draw.{parameter.name}"] = value if parameter.is_categorical else f"comparable({value})"
        return marks

    @cached_property
    def varying(self) -> set[str]:
        """The marks that have several values."""
        tests = [f"min({sql}) <> max({sql})" for sql in self.marks.values()]
        listed = f"[{', '.join(tests)}]::BOOL[]"
        varies = self.catalog.value(f"SELECT {listed} FROM {_joined(listed)}")
        return {name for name, does in zip(self.marks, varies, strict=True) if does}

    @cached_property
    def coincidence(self) -> dict[str, float]:
        """For each mark that is a drawn number: the chance that two draws of it are equal."""
        names = [f"draw.{p.name}" for p in self.conditions if not p.is_categorical]
        listed = ", ".join(f"{self.marks[name]}::DOUBLE" for name in names) or "0"
        rows = self.catalog.table(f"SELECT DISTINCT {listed} FROM (FROM attempts LIMIT {_GLANCE}) a")
        return {
            name: _coincidence(column.to_numpy()) for name, column in zip(names, rows.columns, strict=False)
        }

    def is_telling(self, marks: Iterable[str], pairs: float) -> bool:
        """Whether, of so many pairs of rollouts, hardly any would have the same such draws by chance."""
        return max(pairs, 1) * math.prod(self.coincidence.get(name, 1) for name in marks) < _CHANCE

    def case_keys(self, marks: Sequence[str], pairs: float) -> Keys:
        """Equal where these marks are. A rollout that they do not single out has a key of its own."""
        known = [f"{self.marks[name]} IS NOT NULL" for name in marks if name in (CASE, SEED)]
        if self.is_telling(marks, pairs):
            drawn = (self.marks[name] for name in marks if self.coincidence.get(name, 1) < 1)
            known.append(" AND ".join(f"isfinite({sql})" for sql in drawn))
        hashed = ", ".join(self.marks[name] for name in sorted(marks)) or "0"
        return self.column(f"if({' OR '.join(known) or 'false'}, hash({hashed}), {self._unique})")

    @property
    def knows_cases(self) -> bool:
        return bool({CASE, SEED} & self.marks.keys()) or self.is_telling(
            self.marks, len(self.attempts) ** 2 / 2
        )

    @cached_property
    def cases(self) -> Integers:
        """Its cases, numbered from 0."""
        return combine(self.case_keys(list(self.marks), len(self.attempts) ** 2 / 2))

    @cached_property
    def is_independent(self) -> bool:
        """No two of its rollouts are known to share anything."""
        return not (self.logs[1:] or self.groups) and self.cases.max() + 1 == len(self.cases)

    @cached_property
    def tasks(self) -> Keys:
        return self.column("hash(a.task)")

    @cached_property
    def groups(self) -> dict[str, Keys]:
        """By kind: what each rollout shares with others, such as a scene build or a base task."""
        kinds = {
            name.removeprefix("groups."): sql
            for name, sql in self.marks.items()
            if name.startswith("groups.")
        }
        # A colour that each reset picks from a short list is a factor like any other, and no build.
        if self.catalog.value(f"""
            SELECT EXISTS (FROM described_groups WHERE name = '{APPEARANCE}' AND origin NOT LIKE 'draws %')
                OR EXISTS (FROM appearance_draws WHERE is_continuous)
        """):
            kinds[APPEARANCE] = self.marks[APPEARANCE]
        built = [p for p in self.conditions if p.declaration and p.declaration.when == "build"]
        if any(
            APPEARANCE not in kinds or (p.declaration and p.declaration.category != APPEARANCE) for p in built
        ):
            kinds["build"] = f"hash({', '.join(f'a.{parameter.sql}' for parameter in built)})"
        return {
            kind: self.column(f"if({sql} IS NULL, {self._unique}, hash({sql}))")
            for kind, sql in kinds.items()
        }

    @cached_property
    def conditions(self) -> list[DrawnParameter]:
        """The draws that were made before the policy acted."""
        return [
            parameter
            for parameter in self.catalog.parameters
            if parameter.has_draws and all(p.when in ("build", "reset") for p in parameter.by_run.values())
        ]


def read_policies(
    named: Sequence[tuple[str | None, Path]], seed: int | None = None, roles: Mapping[str, str] | None = None
) -> list[Policy]:
    """Logs with one name are training seeds of one policy. Raises AuditError."""
    if not named:
        raise AuditError("name the rollouts of at least one policy")
    if seed is not None and not 0 <= seed < 2**63:
        raise AuditError(f"--seed takes a whole number from 0 up, not {seed}")
    paths = [Path(os.path.abspath(path)) for _, path in named]  # noqa: PTH100 (a link keeps its own name)
    defaults = _default_names([path for path, (name, _) in zip(paths, named, strict=True) if name is None])
    logs: dict[str, list[Log]] = defaultdict(list)
    given = set()
    for (name, path), absolute in zip(named, paths, strict=True):
        if (key := (name or defaults[absolute], path.resolve())) in given:
            raise AuditError(f"{path} is given twice as {key[0]}")
        given.add(key)
        for log in read_logs(LogRequest(path, seed, roles or {})):
            logs["/".join(filter(None, [name, log.policy])) or defaults[absolute]].append(log)
    return [Policy(name, own) for name, own in logs.items()]


def _default_names(paths: list[Path]) -> dict[Path, str]:
    """Harnesses give every policy's log the same name, so equal names are told apart by their folders."""
    parts = {path: [*path.parent.parts, path.name if path.is_dir() else path.stem] for path in paths}
    names = {path: own[-1] for path, own in parts.items()}
    for depth in range(2, max(map(len, parts.values()), default=0) + 1):
        uses = Counter(names.values())
        names = {path: parts[path][-depth:][0] if uses[name] > 1 else name for path, name in names.items()}
    uses = Counter(names.values())
    return {path: path.name if uses[name] > 1 else name for path, name in names.items()}


def _joined(sql: str) -> str:
    """What an expression needs: `attempts` as `a`, the cases' names as `c`, the appearance groups as `g`."""
    looks = f"SELECT attempt, scene FROM groups WHERE name = '{APPEARANCE}'"
    joins = " LEFT JOIN cases c USING (attempt)" * ("c.name" in sql)
    return "attempts a" + joins + f" LEFT JOIN ({looks}) g USING (attempt)" * ("g.scene" in sql)


def _coincidence(values: Floats) -> float:
    """As often as they are seen to be equal, or as their digits allow."""
    values = values[np.isfinite(values)]
    if len(values) < 2 or not (span := float(np.ptp(values))):
        return 1
    counts = np.unique(values, return_counts=True)[1]
    steps = (10.0**-digits for digits in range(7) if np.allclose(values, values.round(digits), 2e-7, 0))
    step = next(steps, 1e-7 * float(np.abs(values).max()))
    return max(float(counts @ (counts - 1)) / (len(values) * (len(values) - 1)), step / (span + step))


def _as_run(records: RunRecords | SourceRecords) -> RunRecords:
    if isinstance(records, RunRecords):
        return records
    return as_run(records, Import(kind=records.collector, source=""), None, {}).records


def _renamed(records: RunRecords, run_id: str) -> RunRecords:
    """Two logs may well have one run id."""
    attempts, draws = (
        with_columns(table, run_id=pa.repeat(run_id, len(table)))
        for table in (records.attempts, records.draws)
    )
    return replace(
        records,
        run=records.run.model_copy(update={"run_id": run_id, "resumes": None}),
        parameters=[parameter.model_copy(update={"run_id": run_id}) for parameter in records.parameters],
        attempts=attempts,
        draws=draws,
    )
