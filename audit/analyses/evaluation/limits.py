"""A region as limits on named parameters, which can be laid over any catalog that has them."""

from collections.abc import Iterable

from dr_audit.audit.catalog import Catalog, literal
from dr_audit.audit.foundation.text import some
from dr_audit.schemas.base import Model

_LISTED = 6


class Limit(Model):
    """The values of one parameter, or the tasks, that lie in a region."""

    parameter: str
    """The parameter's name, or `task`."""
    low: float | None = None
    """Values are above this. Null where the region is open."""
    high: float | None = None
    """Values are at most this."""
    categories: list[str] | None = None
    """The names that lie in the region. Null for a number."""

    def __str__(self) -> str:
        if self.categories:
            return (
                f"{self.parameter} is {'one of ' * bool(self.categories[1:])}{some(self.categories, _LISTED)}"
            )
        if self.low is None:
            return f"{self.parameter} is below {self.high:.4g}"
        if self.high is None:
            return f"{self.parameter} is above {self.low:.4g}"
        return f"{self.parameter} is between {self.low:.4g} and {self.high:.4g}"

    @property
    def cuts(self) -> list[float]:
        return [cut for cut in (self.low, self.high) if cut is not None]

    def is_recorded(self, catalog: Catalog) -> bool:
        drawn = [p for p in catalog.parameters if p.name == self.parameter and p.has_draws]
        return drawn[0].is_categorical == bool(self.categories) if drawn else self.parameter == "task"

    def condition(self, catalog: Catalog) -> str:
        column = column_of(self.parameter, catalog)
        if self.categories:
            return f"{column} IN ({', '.join(map(literal, self.categories))})"
        tests = [
            f"{column} {sign} {cut!r}"
            for sign, cut in ((">", self.low), ("<=", self.high))
            if cut is not None
        ]
        # To SQL, NaN is above every number.
        if catalog.value(f"SELECT bool_or(NOT isfinite({column})) FROM attempts"):
            tests.append(f"isfinite({column})")
        return " AND ".join(tests)


def column_of(name: str, catalog: Catalog) -> str:
    """Of a drawn parameter, or else the attempts' own column of that name."""
    drawn = (p.sql for p in catalog.parameters if p.name == name and p.has_draws)
    return next(drawn, None) or catalog.names.spelling(name, "attempts")


def condition(limits: Iterable[Limit], catalog: Catalog) -> str:
    """A filter on its `attempts`."""
    return " AND ".join(limit.condition(catalog) for limit in limits)
