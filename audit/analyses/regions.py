"""A region of the data that a user requires: a SQL condition, and the least share that must meet it."""

from dataclasses import dataclass
from typing import Literal

from dr_audit.audit.catalog import AmbiguousNameError, Catalog, QueryError
from dr_audit.audit.foundation.errors import AuditError

Over = Literal["episodes", "frames"]


@dataclass(frozen=True)
class Region:
    where: str
    min_share: float
    over: Over = "episodes"
    name: str | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.where})" if self.name else self.where


@dataclass(frozen=True)
class Tally:
    inside: int
    total: int
    unit: str

    @property
    def share(self) -> float:
        return self.inside / self.total if self.total else 0.0

    def __str__(self) -> str:
        return f"{self.inside:,} of {self.total:,} {self.unit} ({100 * self.share:.3g}%)"


def parse_share(value: object) -> float:
    """`0.05` or `5%`."""
    text = str(value).strip()
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = 0
    if not 0 < share <= 1:
        raise ValueError(f"a share is above 0 and at most 1, such as 0.05 or 5%, not {text}")
    return share


def kept_tally(catalog: Catalog, region: Region, episodes: frozenset[int] | None = None) -> Tally:
    """Over these episodes, or all. Without a LeRobot dataset, what is kept is the successful attempts."""
    if not catalog.dataset.episodes and region.over == "episodes":
        return _tally(catalog, region, "(FROM attempts WHERE outcome = 'success')", "successful attempts")
    rows = "labelled_episodes" if region.over == "episodes" else catalog.joined_frames
    if episodes is None:
        return _tally(catalog, region, rows, region.over)
    rows += " SEMI JOIN (SELECT unnest($chosen) AS episode_index) USING (episode_index)"
    return _tally(catalog, region, rows, f"training {region.over}", chosen=sorted(episodes))


def attempt_tally(catalog: Catalog, region: Region) -> Tally | None:
    """Over all attempts, if the condition names nothing that only episodes or frames have."""
    try:
        return _tally(catalog, region, "attempts", "attempts")
    except AuditError:
        return None


def _tally(catalog: Catalog, region: Region, rows: str, unit: str, **parameters: object) -> Tally:
    try:
        condition = catalog.user_expression(region.where, with_frames=region.over == "frames")
        kind = catalog.value(
            f"SELECT typeof(any_value({condition})) FROM (FROM {rows} LIMIT 0)", **parameters
        )
        if kind != "BOOLEAN":
            raise QueryError("it is not a condition")
        query = f"SELECT count(*) FILTER ({condition}) AS inside, count(*) AS total FROM {rows}"
        return Tally(**catalog.rows(query, **parameters)[0], unit=unit)
    except AmbiguousNameError:
        raise
    except QueryError as error:
        raise AuditError(f"cannot count {region.where} over {region.over}: {error}") from error
