"""Which series share a plot: the elements of a group, or one joint's state and action."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from os.path import commonprefix

from dr_audit.audit.analyses.series import Series, gripper

_MOST_CURVES = 16
# More curves than this cannot be told apart in a plot a few rows high.
_LEGIBLE = 3


@dataclass(frozen=True)
class Panel:
    title: str
    series: list[Series]
    action: Series | None = None
    """The command for its one series."""


@dataclass(frozen=True)
class Selection:
    """Plots that the user can ask for by name."""

    name: str
    note: str
    panels: list[Panel]


def selections_of(series: list[Series]) -> list[Selection]:
    """The overview, then each group, then each element."""
    groups = list(_groups(series))
    actions = _actions(series)
    singles = [
        Panel(name, [each], actions.get(id(each)))
        for group in groups
        for each, name in zip(group.series, short_elements(group.series), strict=True)
    ]
    commanded = {id(panel.action) for panel in singles}
    singles = [panel for panel in singles if id(panel.series[0]) not in commanded]
    grip = gripper(series)
    first = [Panel("gripper", [grip], actions.get(id(grip)))] if grip else []
    joints = [panel for panel in singles if panel.action and panel.series[0] is not grip]
    shown = {id(each) for panel in first + joints for each in (*panel.series, panel.action)}
    by_series = {id(panel.series[0]): panel for panel in singles}
    overview = first + joints
    for group in groups:
        rest = [each for each in group.series if id(each) not in shown]
        if rest and rest[0].feature == "observation.state" and group.series[_LEGIBLE:]:
            overview += [by_series[id(each)] for each in rest]
        elif rest:
            overview.append(group)
    selections = [Selection("everything", "", overview)] * bool(overview)
    for group in (group for group in groups if group.series[1:]):
        selections.append(Selection(group.title, f"{len(group.series)} curves in one plot", [group]))
        if apart := [by_series[id(each)] for each in group.series if id(each) in by_series]:
            selections.append(Selection(f"{group.title}, apart", "a plot for each", apart))
    for panel in singles:
        name = _full_name(panel.series[0])
        selections.append(Selection(name, "action against state" * bool(panel.action), [panel]))
    return selections


def short_elements(series: list[Series]) -> list[str]:
    """`panda_joint1`, `panda_finger` become `joint1`, `finger`. A mere number is given its group."""
    names = [each.element for each in series]
    cut = len(commonprefix(names).rpartition("_")[0]) if names[1:] else 0  # noqa: RUF071 (these are no paths)
    rests = [name[cut + bool(cut) :] for name in names]
    return [
        _full_name(each) if each.element.isdigit() or not rest else each.element if rest.isdigit() else rest
        for each, rest in zip(series, rests, strict=True)
    ]


def _full_name(series: Series) -> str:
    return ".".join(filter(None, [series.group.removeprefix("observation."), series.element]))


def _groups(series: list[Series]) -> Iterator[Panel]:
    for title, group in groupby(series, key=lambda each: each.group.removeprefix("observation.")):
        members = list(group)
        for start in range(0, len(members), _MOST_CURVES):
            part = members[start : start + _MOST_CURVES]
            yield Panel(title + f" {start}-{start + len(part) - 1}" * (len(part) < len(members)), part)


def _actions(series: list[Series]) -> dict[int, Series]:
    """By the `id` of a series of the state: the action of the same name, or number if the widths agree."""
    state, action = ([s for s in series if s.feature == key] for key in ("observation.state", "action"))
    first = {each.element: each for each in reversed(state)}
    return {
        id(first[each.element]): each
        for each in action
        if each.element in first and (len(state) == len(action) or not each.element.isdigit())
    }
