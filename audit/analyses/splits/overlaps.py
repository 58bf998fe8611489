"""Episodes that belong on one side whatever the claim: they share a seed, a scene or a start."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dr_audit.audit.analyses.copies import Content, Ref
from dr_audit.audit.analyses.copies.tracks import Floats
from dr_audit.audit.catalog import Catalog, DrawnParameter
from dr_audit.audit.foundation.text import count
from dr_audit.schemas.distributions import is_continuous

# Repeats count only if chance would give one in fewer datasets than this.
_CHANCE = 1e-4
# PhysX takes these together from a few buckets, so alone they repeat in healthy data.
_MATERIAL = ("friction", "restitution")
# In spreads of the values. Starts closer than this are one home pose.
_VARIED_START = 0.05
# This many starts for each task are scenes, however often each is replayed.
_MANY_STARTS = 32
# For each appearance group, what its first episode drew: at the build, if it drew anything then.
_GROUP_DRAWS = """
    WITH members AS (
        SELECT min(attempt) AS attempt, min(groups.seed) AS seed, list(episode_index) AS episodes
        FROM episodes JOIN groups USING (attempt) WHERE name = 'appearance' GROUP BY scene
    ),
    leaders AS (
        SELECT spans.attempt, seed, episodes FROM members ASOF JOIN spans ON members.attempt >= spans.attempt
    )
    SELECT
        seed, episodes, list_sort(list(parameter)) AS names,
        list_sort(list(coalesce(label, value::TEXT))) AS every,
        coalesce(list(value) FILTER (is_continuous AND value <> round(value)), []) AS drawn
    FROM (FROM appearance_draws QUALIFY at_build = bool_or(at_build) OVER (PARTITION BY attempt))
    JOIN leaders USING (attempt) GROUP BY attempt, seed, episodes ORDER BY attempt
"""


@dataclass(frozen=True)
class Overlap:
    refs: Sequence[Ref]
    shared: str
    """What they share, such as `seed 1102`."""
    certain: bool = True


def seed_overlaps(catalogs: Sequence[Catalog]) -> list[Overlap]:
    """The same seed in two collectors need not be the same scene: that is certain only with equal draws."""

    def find() -> Iterator[Overlap]:
        users: dict[int, dict[str, list[Ref]]] = defaultdict(dict)
        for position, catalog in enumerate(catalogs):
            seeds = catalog.table(
                """
                SELECT episode_index, seed, collector FROM episodes JOIN runs USING (run_id)
                WHERE seed_scope = 'attempt' AND seed IS NOT NULL
                QUALIFY $several OR count(*) OVER (PARTITION BY seed) > 1
                ORDER BY episode_index
                """,
                several=len(catalogs) > 1,
            )
            for episode, seed, collector in zip(*seeds.to_pydict().values(), strict=True):
                users[seed].setdefault(collector, []).append(Ref(position > 0, episode))
        for seed, by_collector in users.items():
            yield from (Overlap(refs, f"seed {seed}") for refs in by_collector.values() if len(refs) > 1)
            if len(by_collector) > 1:
                refs = [ref for each in by_collector.values() for ref in each]
                by_draws: dict[int | None, dict[Ref, str]] = defaultdict(dict)
                for collector, own in by_collector.items():
                    for ref in own:
                        by_draws[_reset_hashes(catalogs[ref.in_eval_dataset]).get(ref.episode)][ref] = (
                            collector
                        )
                for drawn, alike in by_draws.items():
                    if drawn is not None and len(set(alike.values())) > 1:
                        yield Overlap(list(alike), f"seed {seed}")
                if len(by_draws) == 1 and None not in by_draws:
                    continue
                yield Overlap(refs, f"seed {seed}, in {' and in '.join(by_collector)}", certain=False)

    return catalogs[0].remember((seed_overlaps, *catalogs[1:]), lambda: list(find()))


def _reset_hashes(catalog: Catalog) -> dict[int, int]:
    query = "SELECT episode_index, at_reset FROM episodes JOIN draw_hashes(episode_draws) USING (attempt)"
    return catalog.remember(
        _reset_hashes, lambda: {row["episode_index"]: row["at_reset"] for row in catalog.rows(query)}
    )


def appearance_overlaps(catalogs: Sequence[Catalog]) -> list[Overlap]:
    """Two groups of runs that record other parameters, where one has all the other's continuous draws.

    That is certain if the seeds are equal and neither has a draw more: only the names differ then.
    """

    def find() -> Iterator[Overlap]:
        recorded = "SELECT DISTINCT list_sort(list(parameter)) FROM appearance_parameters GROUP BY run_id"
        if len({tuple(names) for catalog in catalogs for names in catalog.column(recorded)}) < 2:
            return
        groups = [
            (row, frozenset(row["drawn"]), [Ref(position > 0, episode) for episode in row["episodes"]])
            for position, catalog in enumerate(catalogs)
            for row in catalog.rows(_GROUP_DRAWS)
            if row["drawn"]
        ]
        having = defaultdict(list)
        for position, (_, values, _) in enumerate(groups):
            for value in values:
                having[value].append(position)
        for position, (row, values, refs) in enumerate(groups):
            for other in having[min(values, key=lambda value: len(having[value]))]:
                theirs, their_values, their_refs = groups[other]
                same_seed = row["seed"] == theirs["seed"] is not None
                if row["names"] == theirs["names"] or (values == their_values and other < position):
                    continue
                # One value alone may come twice by chance.
                if values <= their_values and (len(values) > 1 or same_seed):
                    certain = same_seed and row["every"] == theirs["every"]
                    yield Overlap([*refs, *their_refs], "the same values were drawn for both", certain)

    return catalogs[0].remember((appearance_overlaps, *catalogs[1:]), lambda: list(find()))


def scene_overlaps(content: Content) -> list[Overlap]:
    """One scene under any seeds. Replaying a whole trajectory is left to the comparison of content."""

    def find() -> Iterator[Overlap]:
        trajectory = {ref: n for n, each in enumerate(content.trajectories) for ref in each.starts}

        def replayed(overlap: Overlap) -> bool:
            return len({trajectory.get(ref, ref) for ref in overlap.refs}) == 1

        drawn = [
            overlap
            for overlap in _equal_draws(content.catalogs)
            if not (
                replayed(overlap) and content.appearances.only_appearance_varies(overlap.refs, routine=True)
            )
        ]
        known = {frozenset(overlap.refs) for overlap in drawn}
        yield from drawn
        yield from (t for t in _equal_starts(content) if not replayed(t) and frozenset(t.refs) not in known)

    return content.catalogs[0].remember((scene_overlaps, *content.catalogs[1:]), lambda: list(find()))


def _equal_draws(catalogs: Sequence[Catalog]) -> Iterator[Overlap]:
    tables = [_reset_draws(catalog) for catalog in catalogs]
    names = [name for name in tables[0][2] if all(name in draws for _, _, draws in tables)]
    if len(names) < 2:
        return
    refs = [Ref(position > 0, episode) for position, table in enumerate(tables) for episode in table[0]]
    resets = [reset for table in tables for reset in table[1]]
    values = np.column_stack([np.concatenate([draws[name] for _, _, draws in tables]) for name in names])
    drawn = np.isfinite(values)
    material = np.array([any(word in name.lower() for word in _MATERIAL) for name in names])
    usable = np.flatnonzero((drawn.sum(axis=1) > 1) & drawn[:, ~material].any(axis=1))
    for rows in _repeats(values[usable])[0]:
        members = usable[rows]
        if len({resets[member] or refs[member] for member in members}) > 1:
            shared = f"all {count(int(drawn[members[0]].sum()), 'reset draw')}"
            yield Overlap([refs[member] for member in members], shared)


def _reset_draws(catalog: Catalog) -> tuple[list[int], list[str | None], dict[str, Floats]]:
    """Episodes, the batch that each was reset with if any, and their draws from continuous ranges."""
    parameters = [
        parameter
        for parameter in catalog.parameters
        if parameter.has_draws and not parameter.is_categorical
        # In an array of two values, the spread follows from the mean, and is no second piece of evidence.
        if not (parameter.statistic and parameter.statistic.name == "std")
        if all(each.when == "reset" and each.category != "appearance" for each in parameter.by_run.values())
    ]
    table = catalog.table(f"""
        SELECT episode_index, if(seed_scope = 'batch', run_id || ' ' || seed, NULL) AS batch,
            dense_rank() OVER (ORDER BY run_id, stage) - 1 AS regime
            {"".join(f", {parameter.sql}" for parameter in parameters)}
        FROM episodes WHERE attempt IS NOT NULL ORDER BY episode_index
    """)
    regimes = catalog.rows("SELECT DISTINCT run_id, stage FROM episodes WHERE attempt NOT NULL ORDER BY ALL")
    many = _many_starts(catalog)
    regime_of = table.column(2).to_numpy()

    def continuous_draws(parameter: DrawnParameter, values: Floats) -> Floats:
        varied = len(np.unique(values)) > min(max(np.isfinite(values).sum(), 4) / 2, many - 1)
        declared = [parameter.distribution(**regime) for regime in regimes]
        continuous = np.array([varied if each is None else is_continuous(each) for each in declared], bool)
        return np.where(continuous[regime_of], values, np.nan)

    draws = {
        parameter.name: continuous_draws(parameter, column.to_numpy())
        for parameter, column in zip(parameters, table.columns[3:], strict=True)
    }
    return table.column(0).to_pylist(), table.column(1).to_pylist(), draws


def _equal_starts(content: Content) -> Iterator[Overlap]:
    starts = np.nan_to_num(content.tracks.openings)
    if not starts.size:
        return
    starts = starts[:, np.subtract(*np.quantile(starts, [0.75, 0.25], axis=0)) > _VARIED_START]
    if starts.shape[1] < 2:
        return
    # Rounded where chance allows it, so that the last bits of a float hide nothing.
    repeats, distinct = _repeats(starts.round(4) + 0.0)
    if not repeats:
        repeats, distinct = _repeats(starts)
    many = max(map(_many_starts, content.catalogs))
    # A few poses, each used often, are home poses too.
    if distinct > max(len(starts) / 2, 2) or distinct >= min(max(len(starts) / 3, 8), many):
        for rows in repeats:
            yield Overlap(
                [content.tracks.refs[row] for row in rows], "their first observation, where starts vary"
            )


def _many_starts(catalog: Catalog) -> int:
    return _MANY_STARTS * max(len({episode.task for episode in catalog.dataset.episodes.values()}), 1)


def _repeats(values: Floats) -> tuple[list[list[int]], int]:
    """Sets of equal rows, unless few distinct values let chance explain them; and how many rows differ."""
    rows = defaultdict(list)
    for position, row in enumerate(np.nan_to_num(values, nan=np.inf, posinf=np.inf)):
        rows[row.tobytes()].append(position)
    if len(rows) == len(values):
        return [], len(rows)
    distinct = values[[positions[0] for positions in rows.values()]]
    expected = len(values) ** 2 / 2
    for column in distinct.T:
        counts = np.unique(column, return_counts=True)[1]
        expected *= (counts * (counts - 1)).sum() / max(len(column) * (len(column) - 1), 1)
    return [positions for positions in rows.values() if len(positions) > 1 and expected < _CHANCE], len(rows)
