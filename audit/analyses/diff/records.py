"""Comparing provenance: versions and settings, what was requested, and what was drawn."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.analyses.diff.attempts import compare_attempts
from dr_audit.audit.analyses.diff.declarations import differing
from dr_audit.audit.analyses.diff.results import Difference, Drawn, DrawSummary, NotCompared, Outcome, Pair
from dr_audit.audit.catalog import Catalog, DrawnParameter
from dr_audit.audit.foundation.text import count, number, percent
from dr_audit.audit.sources.digests import whole_numbers
from dr_audit.schemas import Parameter, Stage

# Two sides that drew alike are called different at most this often.
_FALSE_ALARMS = 0.01
_SHOWN_LABELS = 5
# A scaled Kolmogorov-Smirnov distance that chance passes in about one case of nine.
_USUAL_DISTANCE = 1.2


def compare_provenance(a: Catalog, b: Catalog, same: list[Pair]) -> Iterator[Outcome | Drawn]:
    """`same` has the episodes whose content is equal."""
    for name, side in (("A", a), ("B", b)):
        for finding in side.provenance.findings:
            if finding.rule == "provenance-unreadable":
                yield NotCompared(subject=f"the provenance of {name}", reason=finding.message, blocking=True)
    if not (a.provenance.runs and b.provenance.runs):
        runs = (count(len(side.provenance.runs), "run") if side.provenance.runs else None for side in (a, b))
        yield from differing("provenance", "provenance", *runs)
        yield NotCompared(subject="versions, ranges and draws", reason="they need provenance on both sides")
        return
    ours, theirs = _run_facts(a), _run_facts(b)
    for subject in ours | theirs:
        yield from differing("provenance", subject, ours.get(subject), theirs.get(subject))
    yield from compare_attempts(a, b, same)
    mine, yours = ({parameter.name: parameter for parameter in side.parameters} for side in (a, b))
    for name in mine | yours:
        if name in mine and name in yours:
            yield from _requests(mine[name], yours[name])
            yield from _draws(a, mine[name], b, yours[name], _FALSE_ALARMS / (2 * len(mine)))
        else:
            ranges = (side[name].requested if name in side else None for side in (mine, yours))
            yield from differing("randomization", name, *ranges)


def _run_facts(catalog: Catalog) -> dict[str, list[str]]:
    """Each fact with the distinct values that the runs give it."""
    facts = defaultdict(set)
    fields = {"collector", "collector_version", "status", "libraries", "backend", "git_commit"}
    fields |= {"asset_hashes", "settings", "schedule"}
    for run in catalog.provenance.runs:
        for name, value in _leaves("", run.model_dump(mode="json", include=fields)):
            facts[name].add(value)
    return {name: sorted(values) for name, values in facts.items()}


def _leaves(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _leaves(f"{name}.{key}" if name else key, child)
    elif value is not None:
        yield name, value if isinstance(value, str) else json.dumps(whole_numbers(value))


def _requests(a: DrawnParameter, b: DrawnParameter) -> Iterator[Difference]:
    dumped = [[(each, each.model_dump(mode="json")) for each in side.declarations] for side in (a, b)]
    for field in (field for field in Parameter.model_fields if field not in ("run_id", "name")):
        stated = [
            {
                json.dumps(dump[field]): value
                for each, dump in side
                if (value := getattr(each, field)) not in (None, [])
            }
            for side in dumped
        ]
        exact = [sorted(side) for side in stated]
        if exact[0] != exact[1]:
            short = [sorted(set(map(_in_words, side.values()))) for side in stated]
            # Words round, and leave out a mixture's inner ranges.
            mine, yours = ("; ".join(side) or None for side in (exact if short[0] == short[1] else short))
            subject = f"{a.name} {'requested' if field == 'distribution' else field}"
            yield Difference(section="randomization", subject=subject, a=mine, b=yours)


def _in_words(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_in_words, value))
    if isinstance(value, Stage):
        return f"{value.name} from step {value.start_step or 0:,}: {value.distribution}"
    return str(value)


def _draws(
    a: Catalog, ours: DrawnParameter, b: Catalog, theirs: DrawnParameter, alpha: float
) -> Iterator[Outcome | Drawn]:
    if not (ours.has_draws and theirs.has_draws):
        where = "A" if theirs.has_draws else "B" if ours.has_draws else "either"
        yield NotCompared(subject=f"draws of {ours.name}", reason=f"not recorded in {where}")
        return
    if ours.is_categorical != theirs.is_categorical:
        kinds = ("categories" if side.is_categorical else "numbers" for side in (ours, theirs))
        yield from differing("randomization", f"{ours.name} drawn", *kinds)
        return
    for what, kept_only in (("drawn", False), ("kept", True)):
        mine, yours = _values(a, ours, kept_only), _values(b, theirs, kept_only)
        if not len(mine) or not len(yours) or np.array_equal(mine, yours):
            continue
        if kept_only and _plainly_alike(mine, yours):
            return
        drawn = Drawn(parameter=ours.name, a=_summary(mine), b=_summary(yours), p_value=_p_value(mine, yours))
        if not kept_only:
            yield drawn
        if drawn.p_value < alpha:
            yield Difference(
                section="randomization",
                subject=f"{ours.name} {what}",
                a=drawn.a.text,
                b=drawn.b.text,
                note=f"beyond chance, p = {drawn.p_value:.1g}",
            )
            return


def _values(catalog: Catalog, parameter: DrawnParameter, kept_only: bool) -> NDArray[Any]:
    """In order. A build's draw repeats in its attempts, and counts once."""
    among = "episode_index IS NOT NULL" if kept_only else "true"
    query = f"SELECT attempt, appearance FROM attempts WHERE {among}"
    table = catalog.remember(query, lambda: catalog.table(query))
    drawn = catalog.drawn(parameter, table["attempt"].to_numpy())
    if parameter.declaration is not None and parameter.declaration.when == "build":
        builds = table.append_column("drawn", drawn).group_by(["appearance", "drawn"], use_threads=False)
        drawn = builds.aggregate([])["drawn"]
    values = drawn.drop_null().to_numpy()
    return np.sort(values if parameter.is_categorical else values[np.isfinite(values)])


def _summary(values: NDArray[Any]) -> DrawSummary:
    if values.dtype == object:
        counted = Counter(values).most_common()
        shares = ", ".join(
            f"{label} {percent(times / len(values))}" for label, times in counted[:_SHOWN_LABELS]
        )
        rest = f", and {count(len(counted) - _SHOWN_LABELS, 'other')}" if counted[_SHOWN_LABELS:] else ""
        return DrawSummary(count=len(values), text=f"{shares} of {len(values):,}{rest}")
    low, median, high = np.quantile(values, [0, 0.5, 1]).tolist()
    text = f"{number(low)} to {number(high)}, median {number(median)} of {len(values):,}"
    return DrawSummary(count=len(values), text=text, low=low, median=median, high=high)


def _plainly_alike(a: NDArray[Any], b: NDArray[Any]) -> bool:
    """Whether their exact p-value, which is slow to work out, must be far above any level of alarm."""
    if a.dtype == object or min(len(a), len(b)) < 2:
        return False
    both = np.concatenate([a, b])
    distance = np.abs(a.searchsorted(both, "right") / len(a) - b.searchsorted(both, "right") / len(b)).max()
    return bool(distance * np.sqrt(len(a) * len(b) / len(both)) < _USUAL_DISTANCE)


def _p_value(a: NDArray[Any], b: NDArray[Any]) -> float:
    from scipy import stats  # slow to import, and equal draws never need it

    if a.dtype != object:
        return float(stats.ks_2samp(a, b).pvalue)
    ours, theirs = Counter(a), Counter(b)
    return float(stats.chi2_contingency([[ours[label], theirs[label]] for label in ours | theirs]).pvalue)
