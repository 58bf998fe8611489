"""Arrays of draws, such as a height field, that have too many elements to look at one by one."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from dr_audit.audit.foundation import limits
from dr_audit.schemas import Jitter, Parameter
from dr_audit.schemas.records import array_name


@dataclass(frozen=True)
class WideArray:
    name: str
    """Such as `height.*`."""
    elements: list[str]
    by_run: Mapping[str, Parameter]
    """The declaration that its elements share, in each run that has one."""

    def name_of(self, statistic: str) -> str:
        return f"{self.name.replace('.*', '')}.{statistic}"


def wide_arrays(declared: list[Parameter], drawn: Iterable[str]) -> list[WideArray]:
    declarations = defaultdict(list)
    for parameter in declared:
        declarations[parameter.name].append(parameter)
    families = defaultdict(list)
    for name in dict.fromkeys([*declarations, *drawn]):
        families[array_name(name)].append(name)
    arrays = []
    for name, elements in families.items():
        if len(elements) > limits.ARRAY_ELEMENTS:
            renamed = [p.model_copy(update={"name": name}) for each in elements for p in declarations[each]]
            by_run = {parameter.run_id: parameter for parameter in renamed}
            # Elements are judged together only if they share a range; each jitter has a centre of its own.
            if all(p == by_run[p.run_id] and not isinstance(p.distribution, Jitter) for p in renamed):
                arrays.append(WideArray(name, elements, by_run))
    return arrays
