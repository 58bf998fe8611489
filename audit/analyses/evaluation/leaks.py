"""Rollouts that repeat a seed, a scene or a group of the training data.

The evidence is the catalog's, as in the leakage rules. Those compare episodes, and a rollout need not be one.
"""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from dr_audit.audit.analyses.evaluation.policy import Policy
from dr_audit.audit.analyses.evaluation.training import Training
from dr_audit.audit.analyses.splits.groups import has_groups
from dr_audit.audit.catalog import Catalog, DrawnParameter, identifier, literal
from dr_audit.audit.catalog.database import Database
from dr_audit.audit.foundation.findings import EVIDENCE_LINES, Finding, Severity, Skipped
from dr_audit.audit.foundation.text import count, named
from dr_audit.schemas import APPEARANCE

SEED_LEAK, SCENE_LEAK, GROUP_LEAK = LEAK_RULES = (
    "rollout-seed-leak",
    "rollout-scene-leak",
    "rollout-group-leak",
)

Results = Iterator[Finding | Skipped]
Shared = list[tuple[DrawnParameter, DrawnParameter]]
"""Parameters as the rollouts have them, and as the training data does."""


class Leaks:
    def __init__(self, policy: Policy, training: Training) -> None:
        self._policy, self._training, self._data = policy, training, training.catalog
        theirs = {p.name: p for p in self._data.parameters if p.has_draws}
        shared = [
            (ours, theirs[ours.name])
            for ours in policy.conditions
            if ours.name in theirs and ours.is_categorical == theirs[ours.name].is_categorical
        ]
        self._look = [two for two in shared if any(p.category == APPEARANCE for p in two[1].by_run.values())]
        self._scene = [
            (ours, drawn)
            for ours, drawn in shared
            if all(p.when == "reset" and p.category != APPEARANCE for p in drawn.by_run.values())
        ]
        self._trained = self._data.value(f"SELECT count(*) FROM attempts WHERE {training.trained}")

    def results(self) -> Results:
        same_seeds = self._same_seeds()
        yield from self._seeds(same_seeds)
        yield from self._scenes(same_seeds)
        if self._training.split.by_group:
            yield from self._groups()

    def _same_seeds(self) -> pa.Table | None:
        """With `agrees`: false where every continuous draw that both record is another."""
        varied = [two for two in self._scene if self._policy.coincidence.get(f"draw.{two[0].name}", 1) < 0.01]
        seed = "if(seed_scope = 'attempt', seed, NULL)"
        drawn = [
            f"[{', '.join(f'comparable({two[side].sql})' for two in varied)}]::FLOAT[]" for side in (0, 1)
        ]
        return self._join([seed, seed], "'seed ' || ours.key", drawn)

    def _seeds(self, same: pa.Table | None) -> Results:
        name = self._policy.name
        if same is None:
            yield Skipped(rule=SEED_LEAK, reason=f"{name} and the training data do not both record seeds")
            return
        free = self._data.value("SELECT max(seed) FROM attempts") + 1
        remedy = f"Evaluate on seeds that no training episode used, such as those from {free}."
        yield from self._finding(SEED_LEAK, same.filter(same["agrees"]), "a training seed", remedy)
        other = same.filter(pc.invert(same["agrees"]))
        yield from self._finding(SEED_LEAK, other, "a training seed, but with other draws", remedy, "warning")
        unseeded = "seed IS NULL OR seed_scope <> 'attempt'"
        if lacking := self._policy.catalog.value(f"SELECT count(*) FROM attempts WHERE {unseeded}"):
            yield Skipped(
                rule=SEED_LEAK, reason=f"no seed is known for {count(lacking, 'rollout')} of {name}"
            )
        known = self._data.column(f"SELECT episode_index FROM episodes WHERE NOT ({unseeded})")
        if unknown := self._training.split.train - set(known):
            yield Skipped(rule=SEED_LEAK, reason=f"no seed is known for training {named('episode', unknown)}")

    def _scenes(self, same_seeds: pa.Table | None) -> Results:
        same = self._same_draws(self._scene, len(self._policy.attempts) * self._trained)
        if same is None:
            reason = (
                f"{self._policy.name} and the training data share too few continuous draws to tell a scene by"
            )
            yield Skipped(rule=SCENE_LEAK, reason=reason)
            return
        if same_seeds is not None:
            same = same.filter(~pc.field("rollout").isin(same_seeds["rollout"].combine_chunks()))
        remedy = "Draw the rollouts' scenes anew, and make the seed reach every random generator."
        yield from self._finding(SCENE_LEAK, same, "a training scene under another seed", remedy)

    def _groups(self) -> Results:
        kind, rollouts = self._training.split.group.removeprefix("groups."), self._policy.catalog
        found = []
        if has_groups(rollouts, kind) and has_groups(self._data, kind):
            # Without draws on both sides, the seed or label that built a group is all that there is to go by.
            drawn = all(
                each.value("SELECT count(draws_hash) FROM described_groups WHERE name = $name", name=kind)
                for each in (rollouts, self._data)
            )
            evidence = "scene" if drawn else "coalesce('seed ' || g.seed, g.label, scene)"
            key = f"""(
                SELECT any_value({evidence}) FROM groups g
                WHERE name = {literal(kind)} AND g.attempt = attempts.attempt
            )"""
            found.append(self._join([key, key], literal(f"the same {kind}")))
        elif kind != APPEARANCE and all(kind in each.columns("attempts") for each in (rollouts, self._data)):
            found.append(self._join([f"{identifier(kind)}::TEXT"] * 2, f"{literal(kind + ' ')} || ours.key"))
        if kind == APPEARANCE:
            looks = self._data.value("SELECT count(DISTINCT appearance) FROM attempts")
            found.append(self._same_draws(self._look, looks * min(len(self._policy.attempts), looks)))
        if not (tables := [each for each in found if each is not None]):
            reason = f"no {kind} group is known for the rollouts of {self._policy.name}"
            yield Skipped(rule=GROUP_LEAK, reason=reason, blocking=not self._training.split.claim_is_default)
            return
        remedy = "Evaluate on new ones, or pass --claim in-distribution if familiar ones are meant."
        yield from self._finding(GROUP_LEAK, max(tables, key=len), f"a training {kind}", remedy)

    def _same_draws(self, shared: Shared, pairs: float) -> pa.Table | None:
        if not self._policy.is_telling([f"draw.{ours.name}" for ours, _ in shared], pairs):
            return None

        def key(parameters: list[DrawnParameter]) -> str:
            values = [p.sql if p.is_categorical else f"comparable({p.sql})" for p in parameters]
            known = " AND ".join(f"isfinite({p.sql})" for p in parameters if not p.is_categorical)
            return f"if({known}, hash({', '.join(values)}), NULL)"

        keys = [key([two[side] for two in shared]) for side in (0, 1)]
        return self._join(keys, literal(f"the same {count(len(shared), 'draw')}"))

    def _join(self, keys: list[str], what: str, drawn: list[str] | None = None) -> pa.Table | None:
        """Each rollout that has a training attempt's key, with one such attempt. None without keys."""
        database = Database()
        sides = [("ours", self._policy.catalog, "true"), ("theirs", self._data, self._training.trained)]
        for (view, catalog, among), key, values in zip(
            sides, keys, drawn or ["[]::FLOAT[]"] * 2, strict=True
        ):
            if not len(table := _keyed(catalog, key, values, among)):
                return None
            database.attach(view, table)
        return database.table(f"""
            SELECT ours.attempt AS rollout, theirs.attempt, theirs.episode_index, {what} AS what,
                len(ours.drawn) = 0 OR list_has_any(ours.drawn, theirs.drawn) AS agrees
            FROM ours JOIN (
                SELECT key, min(attempt) AS attempt, arg_min(episode_index, attempt) AS episode_index,
                    flatten(list(drawn)) AS drawn
                FROM theirs SEMI JOIN ours USING (key) GROUP BY key
            ) theirs USING (key)
            ORDER BY rollout
        """)

    def _finding(
        self, rule: str, same: pa.Table, what: str, remedy: str, severity: Severity = "error"
    ) -> Results:
        if len(same):
            yield Finding(
                rule=rule,
                severity=severity,
                message=f"{len(same):,} of the {count(len(self._policy.attempts), 'rollout')} of "
                f"{self._policy.name} {'repeats' if len(same) == 1 else 'repeat'} {what}",
                episodes=same["episode_index"].drop_null().to_pylist(),
                attempts=same["attempt"].to_pylist(),
                evidence=[
                    f"rollout {row['rollout']} and training attempt {row['attempt']}: {row['what']}"
                    for row in same.slice(0, EVIDENCE_LINES).to_pylist()
                ],
                remedy=remedy,
            )


def _keyed(catalog: Catalog, key: str, drawn: str, among: str) -> pa.Table:
    return catalog.table(f"""
        FROM (SELECT attempt, episode_index, {key} AS key, {drawn} AS drawn FROM attempts WHERE {among})
        WHERE key IS NOT NULL
    """)
