"""An attempt's draws on their requested ranges, alone or against another attempt's."""

import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from textual.content import Content

from dr_audit.audit.analyses.comparison import Difference
from dr_audit.audit.analyses.details import DrawnValue
from dr_audit.audit.browse import Playable
from dr_audit.audit.browse.browser import category_rank, requested_briefly
from dr_audit.audit.foundation.text import count, number
from dr_audit.tui.styles import ACCENT, MUTED, OTHER, fit, line, say, shorten
from dr_audit.tui.widgets.charts import gauge

_LISTED = 300
_VALUE = 10
_LEAST_GAUGE = 8

Value = float | str | None


@dataclass(frozen=True)
class _Row:
    name: str
    values: list[Value]
    """The attempt's own, then the other's."""
    draw: DrawnValue | None
    requested: str = ""

    @property
    def ends(self) -> tuple[str, str]:
        """The labels of its gauge; empty if it has none."""
        draw = self.draw
        if draw is None or not isinstance(draw.value, float) or draw.low is None or draw.low == draw.high:
            return "", ""
        return f"{draw.low:.3g}", f"{draw.high:.3g} {draw.unit or ''}".strip()


def draw_lines(playable: Playable, width: int) -> Iterator[Content]:
    parameters = {parameter.name: parameter for parameter in playable.browser.parameters}
    order = {name: rank for rank, name in enumerate(parameters)}
    rows = []
    for draw in sorted(playable.details.draws, key=lambda draw: order[draw.parameter]):
        parameter = parameters[draw.parameter]
        requested = draw.requested if parameter.distributions[1:] else requested_briefly(parameter)
        rows.append(_Row(draw.parameter, [draw.value], draw, requested))
    for row, text in zip(rows, _aligned(rows[:_LISTED], width, [""]), strict=False):
        yield text
        if row.draw and (notes := ", ".join(_notes(row.draw))):
            yield say(f"  ↳ {notes}", MUTED)
    if rows[_LISTED:]:
        yield say(f"and {count(len(rows) - _LISTED, 'more draw')}: see `dr-audit show`", MUTED)


def difference_lines(playable: Playable, differences: Sequence[Difference], width: int) -> Iterator[Content]:
    draws = {(draw.parameter, draw.frame): draw for draw in playable.details.draws}
    # Looks and poses differ between any two attempts, and seldom explain an outcome.
    ranks = {parameter.name: category_rank(parameter) for parameter in playable.browser.parameters}
    rows = [
        _Row(each.parameter, [each.first, each.second], draws.get((each.parameter, each.frame)))
        for each in sorted(differences, key=lambda each: ranks.get(each.parameter, 0))[:_LISTED]
    ]
    return _aligned(rows, width, [ACCENT, OTHER])


def _notes(draw: DrawnValue) -> Iterator[str]:
    if draw.read_back is not None and isinstance(draw.value, float):
        # An object settles by a hair, which is not worth a line.
        slack = 0.01 * ((draw.high or 0) - (draw.low or 0))
        if number(draw.read_back) != number(draw.value) and not abs(draw.read_back - draw.value) <= slack:
            yield f"read back {number(draw.read_back)}"
    if draw.bucket:
        yield f"bucket {draw.bucket}"
    if draw.frame is not None:
        yield f"at frame {draw.frame}"


def _logarithm(value: float) -> float:
    return math.log(max(value, sys.float_info.min))


def _shown(value: Value) -> str:
    return value if isinstance(value, str) else number(value)


def _aligned(rows: Sequence[_Row], width: int, styles: Sequence[str]) -> Iterator[Content]:
    if not rows:
        return
    value_width = min(max(len(_shown(value)) for row in rows for value in row.values), _VALUE)
    low_width, high_width = (max(len(row.ends[end]) for row in rows) for end in (0, 1))
    room = width - (value_width + 1) * len(styles) - 2
    labelled = room - low_width - high_width - 2 >= 16 + _LEAST_GAUGE
    room -= (low_width + high_width + 2) * labelled
    name_width = min(max(len(row.name) for row in rows), max(room - _LEAST_GAUGE - 2, 14))
    for row in rows:
        parts = [fit(say(shorten(row.name, name_width), MUTED), name_width)]
        parts += [
            fit(say(_shown(v), s), value_width + 1, right=True)
            for v, s in zip(row.values, styles, strict=True)
        ]
        draw, (low, high) = row.draw, row.ends
        if draw and isinstance(draw.value, float) and low and room - name_width > 3:
            other = next((value for value in row.values[1:] if isinstance(value, float)), None)
            at = _logarithm if draw.is_logarithmic else float
            low_end, high_end, theirs = (
                at(draw.low or 0),
                at(draw.high or 0),
                None if other is None else at(other),
            )
            scale = gauge(at(draw.value), low_end, high_end, room - name_width, theirs)
            ends = (
                (fit(say(f"{low} ", MUTED), low_width + 1, right=True), say(f" {high}", MUTED))
                if labelled
                else ("", "")
            )
            parts.append(line("  ", ends[0], scale, ends[1]))
        else:
            parts.append(say(row.requested and f"  {row.requested}", MUTED))
        yield line(*parts).truncate(max(width, 1), ellipsis=True)
