"""What a claim asks of the draws and their declarations. `check` and `split` both go by this."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa

from dr_audit.audit.catalog import Catalog, DrawnParameter, QueryError, Row
from dr_audit.schemas.distributions import Distribution
from dr_audit.schemas.parts import Part, around, can_give, range_of


@dataclass(frozen=True)
class Regime:
    """The episodes that were drawn under one set of declared distributions."""

    declared: Mapping[str, Distribution]
    episodes: frozenset[int]

    def distribution(self, name: str) -> Distribution | None:
        """A run may declare `mass_ratios.lemon` only once it picks one. Until then its siblings stand in."""
        if name in self.declared:
            return self.declared[name]
        family = name.rpartition(".")[0]
        siblings = [
            each for other, each in self.declared.items() if family and other.startswith(f"{family}.")
        ]
        alike = siblings and all(each == siblings[0] for each in siblings)
        return siblings[0] if alike else None


def regimes(catalog: Catalog, among: Collection[int]) -> list[Regime]:
    """Of the episodes `among`, those with a known attempt."""
    found = [
        Regime(regime.declared, regime.episodes.intersection(among))
        for regime in catalog.remember(regimes, lambda: _regimes(catalog))
    ]
    return [regime for regime in found if regime.episodes]


def _regimes(catalog: Catalog) -> list[Regime]:
    rows = catalog.rows("""
        SELECT run_id, stage, list(episode_index) AS episodes FROM episodes
        WHERE attempt IS NOT NULL GROUP BY ALL ORDER BY min(episode_index)
    """)

    def declared_in(row: Row) -> dict[str, Distribution]:
        in_force = {p.name: p.distribution(row["run_id"], row["stage"]) for p in catalog.parameters}
        return {name: each for name, each in sorted(in_force.items()) if each is not None}

    found: dict[str, Regime] = {}
    for declared, alike in groupby(rows, declared_in):
        earlier = found.get(key := repr(declared), Regime(declared, frozenset()))
        found[key] = Regime(declared, earlier.episodes.union(*(row["episodes"] for row in alike)))
    return list(found.values())


def untrained_declarations(regime: Regime, train: list[Regime]) -> list[str]:
    """A line for each parameter that `regime` declares as no training episode does."""
    lines = []
    for name in dict.fromkeys([*regime.declared, *(name for each in train for name in each.declared)]):
        trained = [each.distribution(name) for each in train]
        if (declared := regime.distribution(name)) not in trained:
            ranges = dict.fromkeys(str(each or "not declared") for each in trained)
            lines.append(f"{name}: {declared or 'not declared'} in eval; {' or '.join(ranges)} in training")
    return lines


def meeting(catalog: Catalog, condition: str, flag: str) -> dict[int, bool | None]:
    """Whether each episode meets a user's condition; None if its record does not say. Raises QueryError."""
    try:
        inside = catalog.table(
            f"SELECT episode_index, {catalog.user_expression(condition)} FROM labelled_episodes"
        )
    except QueryError as error:
        raise QueryError(f"{flag}: {error}") from error
    if inside.column(1).type != pa.bool_():
        raise QueryError(f"{flag}: {condition} is not a condition")
    return dict(zip(*(column.to_pylist() for column in inside.columns), strict=True))


@dataclass(frozen=True)
class Novelty:
    """Episodes against the training side's declared ranges. The rest of them lie inside."""

    outside: frozenset[int]
    unknown: frozenset[int]
    ranges: dict[str, str]
    """The ranges that they were compared with."""


def novelty(catalog: Catalog, train: Collection[int], other: Catalog, episodes: Collection[int]) -> Novelty:
    """Which `episodes` of `other` have a draw outside what the `train` episodes of `catalog` declared."""
    trained = regimes(catalog, train)
    theirs = {parameter.name: parameter for parameter in catalog.parameters}
    outside, compared, doubtful, ranges = set[int](), set[int](), set[int](), {}
    for parameter in filter(lambda each: each.has_draws, other.parameters):
        drawn = _draws(other, parameter, episodes)
        seen = [v for each in _draws(catalog, theirs.get(parameter.name), train).values() for v in each]
        declared = [regime.declared.get(parameter.name) for regime in trained]
        if declared and None not in declared:
            ranges[parameter.name] = " or ".join(dict.fromkeys(map(str, declared)))
            compared |= drawn.keys()
            outside |= _outside([part for each in declared if each for part in range_of(each, seen)], drawn)
        else:
            doubtful |= _outside(around(seen), drawn)
    unrecorded = [parameter.name for parameter in other.parameters if not parameter.has_draws]
    for regime in regimes(other, episodes):
        if any(
            regime.declared.get(n) not in [None, *(each.declared.get(n) for each in trained)]
            for n in unrecorded
        ):
            doubtful |= regime.episodes
    unknown = (set(episodes) - compared | doubtful) - outside
    return Novelty(frozenset(outside), frozenset(unknown), ranges)


Draws = dict[int, list[float | str]]


def _draws(catalog: Catalog, parameter: DrawnParameter | None, episodes: Collection[int]) -> Draws:
    """Each episode's labels, or its least and greatest value."""
    if parameter is None:
        return {}

    if parameter.statistic:
        query = f"SELECT episode_index, [{parameter.sql}] FROM episodes WHERE isfinite({parameter.sql})"
        drawn = catalog.table(query).to_pydict().values()
    else:
        table, rows = catalog.remember(_extremes, lambda: _extremes(catalog))
        own = table.slice(rows[parameter.name], 1).to_pylist()[0] if parameter.name in rows else {}
        drawn = own.get("episodes", []), own.get("labels" if parameter.is_categorical else "ends", [])
    every = dict(zip(*drawn, strict=True))
    return {episode: every[episode] for episode in episodes if every.get(episode)}


def _extremes(catalog: Catalog) -> tuple[pa.Table, dict[str, int]]:
    """A row for each parameter, and which that is."""
    table = catalog.table("""
        SELECT parameter, list(episode_index) AS episodes, list(labels) AS labels,
            list(if(low IS NULL, [], [low, high])) AS ends
        FROM (
            SELECT parameter, episode_index, list(DISTINCT label) FILTER (label NOT NULL) AS labels,
                min(value) FILTER (isfinite(value)) AS low, max(value) FILTER (isfinite(value)) AS high
            FROM episode_draws GROUP BY ALL
        ) GROUP BY parameter
    """)
    return table, {name: row for row, name in enumerate(table["parameter"].to_pylist())}


def _outside(parts: list[Part], draws: Draws) -> set[int]:
    owners = np.repeat(list(draws), [len(values) for values in draws.values()]) if draws else np.zeros(0)
    return set(owners[~can_give(parts, [value for values in draws.values() for value in values])].tolist())
