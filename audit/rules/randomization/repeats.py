"""Different seeds that gave the same scene."""

import math
import re
import zlib
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.foundation.text import named, some
from dr_audit.audit.rules import Audit, Finding, Results, examples
from dr_audit.audit.rules.randomization.draws import CONTINUOUS, DrawSeries, Positions, all_series, draw_rule
from dr_audit.audit.rules.randomization.faults import quantity
from dr_audit.audit.rules.randomization.timeline import Timeline, firsts, grouped, timeline

Hashes = NDArray[np.uint64]

# PhysX takes all of a material's values from one pre-drawn bucket.
_MATERIAL = re.compile("friction|restitution|material", re.IGNORECASE)
_BEYOND_DOUBT = 1e-5


@draw_rule(about=CONTINUOUS, statistical=True, caused_by=("scene-leak",))
def draws_repeated(audit: Audit) -> Results:
    """Attempts with different seeds drew the same value of every continuous parameter.

    They are one scene under several names, so the dataset is smaller than it looks, and a split by seed can
    leak. Appearance groups with different seeds are compared in the same way. One quantity that repeats is
    no evidence, since it may come from pre-drawn buckets, and neither are draws that a batch shares.

    Remedy: make the generator from the attempt's own seed, and check that no reset restores a saved state.
    """
    line = audit.shared(timeline)
    streams: dict[tuple[str, bool], list[DrawSeries]] = defaultdict(list)
    for series in audit.shared(all_series):
        varies = series.is_continuous and np.ptp(series.values) > 0
        if varies and (series.is_per_appearance or series.when == "reset"):
            streams[series.lineage, series.is_per_appearance].append(series)
    for (_, by_appearance), members in streams.items():
        equal, chance = _equal_attempts(line, members, by_appearance)
        if equal and chance * len(streams) < audit.alpha:
            sets = [line.attempt[rows].tolist() for rows in equal]
            attempts = [attempt for each in sets for attempt in each]
            seeds = "appearance seeds" if by_appearance else "seeds"
            yield Finding(
                severity="error" if chance < _BEYOND_DOUBT else "warning",
                message=f"{named('attempt', attempts)} have different {seeds}, "
                f"but the same draws of {some(quantity(series.name) for series in members)}",
                attempts=attempts,
                evidence=examples(f"equal: {named('attempt', each)}" for each in sets if sets[1:]),
            )


def _equal_attempts(
    line: Timeline, members: list[DrawSeries], by_appearance: bool
) -> tuple[list[Positions], float]:
    """The sets of attempts with equal draws, and how likely even one such pair is by chance."""
    hashes: dict[str, Hashes] = defaultdict(lambda: np.zeros(len(line.attempt), np.uint64))
    names: dict[str, set[str]] = defaultdict(set)
    for series in members:
        key = "material" if _MATERIAL.search(series.name) else quantity(series.name)
        hashes[key][series.rows] += _mixed(
            series.values.view(np.uint64) + np.uint64(zlib.crc32(series.name.encode()))
        )
        names[key].add(series.name)
    if len(hashes) < 2:
        return [], 1.0
    joint: Hashes = np.sum(list(hashes.values()), axis=0, dtype=np.uint64)
    drew = np.flatnonzero(np.all([each != 0 for each in hashes.values()], axis=0))
    if np.diff(np.sort(joint[drew])).all():
        return [], 1.0
    rows = drew[firsts(joint[drew] + (line.appearance if by_appearance else line.seed)[drew])]
    if not by_appearance:
        rows = rows[firsts(joint[rows] + line.batch[rows].astype(np.uint64))]
    _, first, counts = np.unique(joint[rows], return_index=True, return_counts=True)
    distinct = rows[first]
    equal = drew[np.isin(joint[drew], joint[distinct[counts > 1]])]
    chance = _pairs(len(distinct) + 1)
    for key, each in hashes.items():
        # How often this quantity repeats alone says how few values it has to choose from.
        alone = sum(map(_pairs, np.unique(each[distinct], return_counts=True)[1].tolist()))
        is_vector = len(names[key]) > 1 and key != "material"
        rate = (alone + 1) / (_pairs(len(distinct)) + 8)
        chance *= rate if alone else (rate / math.e) ** (2 if is_vector else 1)
    return sorted((equal[each] for each in grouped(joint[equal])), key=lambda each: each[0]), chance


def _pairs(size: int) -> float:
    return size * (size - 1) / 2


def _mixed(bits: Hashes) -> Hashes:
    """Scrambled, so that a sum of several stands for all of them."""
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(factor)
    return bits
