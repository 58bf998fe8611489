"""A parameter as the catalog knows it: one name across all runs, and one column of `attempts`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from dr_audit.audit.catalog.database import identifier
from dr_audit.audit.sources.provenance.wide import WideArray
from dr_audit.schemas import Choice, Parameter
from dr_audit.schemas.distributions import Bounds, Distribution, enclosing


@dataclass(frozen=True)
class Statistic:
    name: str
    """Such as `mean`."""
    array: WideArray


@dataclass(frozen=True)
class DrawnParameter:
    name: str
    column: str
    """Its column in `attempts`: its name, or `draw.<name>` where the name is taken."""
    by_run: Mapping[str, Parameter]
    """Its declaration in each run that has one."""
    is_categorical: bool
    has_draws: bool
    statistic: Statistic | None = None
    """Set if it is worked out from a wide array. It then has a column, but no rows in `draws`."""

    @property
    def sql(self) -> str:
        return identifier(self.column)

    @property
    def declaration(self) -> Parameter | None:
        """The latest one."""
        return next(reversed(list(self.by_run.values())), None)

    @cached_property
    def declarations(self) -> list[Parameter]:
        """The distinct ones."""
        return [self.by_run[runs[-1]] for runs in runs_alike(self.by_run)]

    @property
    def unit(self) -> str | None:
        return self.declaration.unit if self.declaration else None

    @cached_property
    def distributions(self) -> list[Distribution]:
        """Every distinct distribution asked for, in any run and stage."""
        declared = [
            distribution
            for parameter in self.declarations
            for distribution in (parameter.distribution, *(stage.distribution for stage in parameter.stages))
            if distribution is not None
        ]
        return list({distribution.model_dump_json(): distribution for distribution in declared}.values())

    @property
    def is_boolean(self) -> bool:
        """Whether its draws of 1 and 0 stand for true and false."""
        declared = self.declaration and self.declaration.distribution
        return isinstance(declared, Choice) and declared.boolean

    @property
    def bounds(self) -> Bounds | None:
        """The requested range, over all runs and stages."""
        return enclosing([distribution.bounds() for distribution in self.distributions])

    @property
    def requested(self) -> str:
        if self.statistic:
            array = self.statistic.array
            element = replace(self, by_run=array.by_run, statistic=None)
            return f"{len(array.elements):,} elements, {element.requested}"
        staged = {str(s.distribution): s.name for each in self.by_run.values() for s in each.stages}
        texts = (
            f"{staged[text]}: {text}" if text in staged else text for text in map(str, self.distributions)
        )
        return "; ".join(texts) or "no declared range"

    def distribution(self, run_id: str, stage: str | None) -> Distribution | None:
        """The one in force for an attempt of this run and stage."""
        declared = self.by_run.get(run_id)
        if declared is None:
            return None
        return next((s.distribution for s in declared.stages if s.name == stage), declared.distribution)


def runs_alike(by_run: Mapping[str, Parameter]) -> list[list[str]]:
    """For each distinct declaration, the runs that made it. Most runs repeat the one before."""
    runs: dict[str, list[str]] = defaultdict(list)
    for _, series in groupby(by_run.values(), lambda each: vars(each) | {"run_id": None}):
        alike = list(series)
        runs[alike[0].model_dump_json(exclude={"run_id"})] += (each.run_id for each in alike)
    return list(runs.values())


def merge_parameters(
    declared: Iterable[Parameter],
    categorical: Mapping[str, bool],
    statistics: Mapping[str, Statistic],
    taken: Collection[str],
) -> list[DrawnParameter]:
    """`categorical` has an entry for each name that has draws, whether it was declared or not."""
    by_name: dict[str, dict[str, Parameter]] = defaultdict(dict)
    for parameter in declared:
        by_name[parameter.name][parameter.run_id] = parameter
    for name, statistic in statistics.items():
        # The range of the elements is not that of their mean.
        unknown: dict[str, object] = {"name": name, "distribution": None, "stages": [], "nominal": None}
        by_name[name] = {run: p.model_copy(update=unknown) for run, p in statistic.array.by_run.items()}
    # SQL does not tell upper from lower case.
    used = {name.lower() for name in taken}
    merged = []
    for name in dict.fromkeys([*by_name, *sorted(categorical)]):
        column = name.replace("\0", "")
        while not column or column.lower() in used:
            column = f"draw.{column}"
        used.add(column.lower())
        merged.append(
            DrawnParameter(
                name,
                column,
                by_name[name],
                categorical.get(name, False),
                name in categorical,
                statistics.get(name),
            )
        )
    return merged
