"""A catalog made ready for browsing.

A row is an attempt, or an episode that no attempt is known to have made. Its key is the attempt's number,
or for such an episode a negative number.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from dr_audit.audit.analyses.bins import floats
from dr_audit.audit.browse.colours import DrawnColour, drawn_colours
from dr_audit.audit.catalog import Catalog, DrawnParameter
from dr_audit.audit.sources.dataset import Camera
from dr_audit.audit.sources.frames import FrameSource
from dr_audit.audit.sources.frames.footage import camera_of
from dr_audit.schemas.distributions import Jitter

KEY = '"#key"'

# Among the first so many attempts, chance makes a suspect of some parameter in this share of datasets.
_SAMPLE, _CHANCE = 10_000, 0.02
_OPTIONS = 20
_HUGE = 1e100
_NUMBERING = ("attempt", "episode_index", "seed", "appearance")
_CATEGORY_ORDER = ("physics", "actuation", "disturbance", "geometry", "task", "sensor", "appearance")


def episode_key(episode: int) -> int:
    """The key of an episode without an attempt; and, given such a key, its episode."""
    return -1 - episode


def category_rank(parameter: DrawnParameter) -> int:
    """The lower, the likelier a cause of failure."""
    return _CATEGORY_ORDER.index(parameter.declaration.category if parameter.declaration else "task")


def requested_briefly(parameter: DrawnParameter) -> str:
    """Its range and unit, for where there is little room."""
    match parameter.distributions:
        case [Jitter(half_width=half_width)]:
            requested = f"jitter ±{half_width:g}"
        case _:
            requested = parameter.requested
    return f"{requested} {parameter.unit or ''}".strip()


def _score(values: NDArray[np.float64], failed: NDArray[np.bool_]) -> float:
    """Their correlation, in standard errors."""
    known = np.abs(values) < _HUGE
    if not (failed[known].any() and not failed[known].all() and np.ptp(values[known])):
        return 0
    with np.errstate(all="ignore"):
        return float(abs(np.corrcoef(values[known], failed[known])[0, 1]) * np.sqrt(known.sum()))


@dataclass(frozen=True)
class Counts:
    attempts: int
    kept: int
    episodes: int
    rows: int
    unkept_successes: int
    reasons: list[str]
    """The distinct reasons for failure, or the first thousand."""


class Browser:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.frames = FrameSource(catalog.dataset)
        self.lock = Lock()
        """Held while a query uses tables attached for it alone."""
        catalog.execute(f"""
            CREATE OR REPLACE VIEW browse_rows AS
            SELECT attempt AS {KEY}, * FROM labelled_attempts
            UNION ALL BY NAME
            SELECT -1 - episode_index AS {KEY}, episode_index, task, length AS frame_count
            FROM episodes WHERE attempt IS NULL
        """)
        (counted,) = catalog.rows("""
            SELECT count(attempt) AS attempts, count(episode_index) FILTER (attempt IS NOT NULL) AS kept,
                count(episode_index) AS episodes, count(*) AS rows,
                count(*) FILTER (outcome = 'success' AND episode_index IS NULL) AS unkept_successes,
                coalesce(min(DISTINCT failure_reason, 1000), []) AS reasons
            FROM browse_rows
        """)
        self.counts = Counts(**counted)

    @cached_property
    def column_types(self) -> dict[str, str]:
        """The SQL type of each column that a row has."""
        described = self.catalog.rows(f"DESCRIBE SELECT * EXCLUDE ({KEY}, metrics) FROM browse_rows")
        return {row["column_name"]: row["column_type"] for row in described}

    @cached_property
    def ranges(self) -> dict[str, tuple[int, int]]:
        """The least and greatest value of each column that numbers the rows, if it has any."""
        extremes = ", ".join(f"[min({name}), max({name})] AS {name}" for name in _NUMBERING)
        (row,) = self.catalog.rows(f"SELECT {extremes} FROM browse_rows")
        return {name: (low, high) for name, (low, high) in row.items() if low is not None}

    @cached_property
    def parameters(self) -> list[DrawnParameter]:
        """Likely causes of failure first; last, those that never vary and those without draws."""

        def rank(parameter: DrawnParameter) -> tuple[bool, bool, float, int]:
            suspicion = self.suspects.get(parameter.name, 0)
            return not parameter.has_draws, not self.varies(parameter), -suspicion, category_rank(parameter)

        return sorted(self.catalog.parameters, key=rank)

    @cached_property
    def colours(self) -> dict[str, DrawnColour]:
        """By the name of each channel."""
        return drawn_colours(self.catalog.parameters)

    @cached_property
    def suspects(self) -> dict[str, float]:
        """The parameters that correlate with failure, in standard errors. Only `triage` names a cause."""
        sample = self.catalog.table(f"""
            SELECT attempt, outcome <> 'success' FROM attempts
            WHERE outcome NOT IN ('running', 'unknown') LIMIT {_SAMPLE}
        """)
        attempts, failed = (column.to_numpy() for column in sample.columns)
        scores: dict[str, list[float]] = {}
        for parameter in (p for p in self.catalog.parameters if p.has_draws):
            column = self.catalog.drawn(parameter, attempts)
            if parameter.is_categorical:
                codes = column.combine_chunks().dictionary_encode("encode").indices.to_numpy()
                scores[parameter.name] = [
                    _score(1.0 * (codes == code), failed) for code in np.unique(codes)[:_OPTIONS]
                ]
            else:
                scores[parameter.name] = [_score(floats(column), failed)]
        least = -NormalDist().inv_cdf(_CHANCE / 2 / max(sum(map(len, scores.values())), 1))
        return {name: max(found) for name, found in scores.items() if max(found, default=0) > least}

    @cached_property
    def has_footage(self) -> bool:
        """Whether any row can have frames or values."""
        clipped = "SELECT 1 FROM recorded_attempts WHERE trace NOT NULL OR cardinality(clips) > 0 LIMIT 1"
        return not self.catalog.dataset.is_provenance_alone or bool(self.catalog.value(clipped))

    @cached_property
    def cameras(self) -> list[Camera]:
        """The dataset's, or else those of the clips."""
        clipped = "SELECT DISTINCT unnest(map_keys(clips)) FROM recorded_attempts ORDER BY 1"
        dataset = self.catalog.dataset
        return dataset.cameras or [camera_of(dataset, key) for key in self.catalog.column(clipped)]

    def varies(self, parameter: DrawnParameter) -> bool:
        low, high = self.catalog.extremes(parameter)
        return bool(low != high)

    def key_of_episode(self, episode: int) -> int:
        attempt = self.catalog.value("SELECT attempt FROM episodes WHERE episode_index = $e", e=episode)
        return episode_key(episode) if attempt is None else int(attempt)
