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
from dr_audit.audit.browse.playback import Playback
from dr_audit.audit.foundation.text import count, number
from dr_audit.tui.short_names import ShortNames
from dr_audit.tui.styles import ACCENT, MUTED, OTHER, WARN, dotted, fit, line, say, swatch
from dr_audit.tui.widgets.charts import gauge

_LISTED = 300
_VALUE = 10
_LEAST_GAUGE = 8
_GOOD_NAME = 26
# Two draws are marked as different when this share of their range lies between them.
_FAR = 0.25
# Of hundreds of draws, half lie that far apart by chance.
_MOST_FAR = 5

Value = float | str | None


@dataclass(frozen=True)
class _Row:
    name: str
    values: list[Value]
    """The attempt's own, then the other's."""
    draw: DrawnValue | None
    requested: str = ""
    far: bool = False
    is_colour: bool = False

    def shown(self, value: Value) -> Content:
        if self.is_colour:
            return line(swatch(str(value)), f" {value}")
        return say(
            self.draw.in_words(value) if self.draw else value if isinstance(value, str) else number(value)
        )

    @property
    def ends(self) -> tuple[str, str]:
        """The labels of its gauge; empty if it has none."""
        draw = self.draw
        if (
            draw is None
            or draw.is_boolean
            or not isinstance(draw.value, float)
            or draw.low is None
            or draw.low == draw.high
        ):
            return "", ""
        return f"{draw.low:.3g}", f"{draw.high:.3g} {draw.unit or ''}".strip()


def draw_lines(playable: Playable, names: ShortNames, width: int) -> Iterator[Content]:
    parameters = {parameter.name: parameter for parameter in playable.browser.parameters}
    order = {name: rank for rank, name in enumerate(parameters)}
    rows = []
    for draw in sorted(playable.details.draws, key=lambda draw: order[draw.parameter]):
        parameter = parameters[draw.parameter]
        requested = draw.requested if parameter.distributions[1:] else requested_briefly(parameter)
        rows.append(_Row(draw.parameter, [draw.value], draw, requested))
    rows = _with_colours(playable, rows)
    for row, text in zip(rows, _aligned(rows[:_LISTED], names, width, [""]), strict=False):
        yield text
        if row.draw and (notes := ", ".join(_notes(row.draw))):
            yield say(f"  ↳ {notes}", MUTED)
    if rows[_LISTED:]:
        yield say(f"and {count(len(rows) - _LISTED, 'more draw')}: see `dr-audit show`", MUTED)


def difference_lines(playback: Playback, names: ShortNames, width: int) -> Iterator[Content]:
    marked = _marked(playback)
    draws = {(draw.parameter, draw.frame): draw for draw in playback.first.details.draws}
    rows = [
        _Row(d.parameter, [d.first, d.second], draws.get((d.parameter, d.frame)), far=d in marked)
        for d in _ranked(playback)[:_LISTED]
    ]
    rows = _with_colours(playback.first, rows)
    for row, text in zip(rows, _aligned(rows, names, width - 2, [ACCENT, OTHER]), strict=True):
        yield line(say("≠ " if row.far else "  ", f"bold {WARN}"), text)


def far_draws(playback: Playback) -> Content:
    """The marked differences, in one line."""
    draws = {draw.parameter: draw for draw in playback.first.details.draws}
    return dotted(
        line(
            say("≠ ", f"bold {WARN}"),
            f"{d.parameter} ",
            say(words(d.first), ACCENT),
            " vs ",
            say(words(d.second), OTHER),
        )
        for d in _marked(playback)[:20]
        if d.parameter in draws
        for words in [draws[d.parameter].in_words]
    )


def _marked(playback: Playback) -> list[Difference]:
    ranked = _ranked(playback)
    far = [d for d in ranked if d.size >= _FAR and d.parameter not in playback.suspects]
    return [d for d in ranked if d.parameter in playback.suspects] + far[:_MOST_FAR]


def _ranked(playback: Playback) -> list[Difference]:
    # Looks and poses differ between any two attempts, and seldom explain an outcome.
    ranks = {parameter.name: category_rank(parameter) for parameter in playback.first.browser.parameters}
    return sorted(
        playback.differences or (),
        key=lambda d: (
            -playback.suspects.get(d.parameter, 0) * d.size,
            d.size < _FAR,
            ranks.get(d.parameter, 0),
        ),
    )


def _with_colours(playable: Playable, rows: list[_Row]) -> list[_Row]:
    """One row with a swatch in place of a colour's three, unless one of them has more to say."""
    plain = {row.name: row for row in rows if not (row.draw and any(_notes(row.draw)))}
    merged: list[_Row] = []
    done = set()
    for row in rows:
        colour = playable.browser.colours.get(row.name)
        channels = [plain[each.name] for each in colour.channels if each.name in plain] if colour else []
        sides = zip(*(each.values for each in channels), strict=True)
        values: list[Value] = [colour.of(side) for side in sides] if colour and len(channels) == 3 else [None]
        if not (colour and all(values) and plain[row.name] is row):
            merged.append(row)
        elif colour.name not in done:
            done.add(colour.name)
            merged.append(_Row(colour.name, values, None, far=any(c.far for c in channels), is_colour=True))
    return merged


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


def _aligned(rows: Sequence[_Row], names: ShortNames, width: int, styles: Sequence[str]) -> Iterator[Content]:
    if not rows:
        return
    value_width = min(max(row.shown(value).cell_length for row in rows for value in row.values), _VALUE)
    low_width, high_width = (max(len(row.ends[end]) for row in rows) for end in (0, 1))
    room = width - (value_width + 1) * len(styles) - 2
    longest = max(len(row.name) for row in rows)
    labelled = room - low_width - high_width - 2 >= min(longest, _GOOD_NAME) + _LEAST_GAUGE + 2
    room -= (low_width + high_width + 2) * labelled
    name_width = min(longest, max(room - _LEAST_GAUGE, min(room + 2, 16), 8))
    for row in rows:
        parts = [fit(say(names.fit(row.name, name_width), "" if row.far else MUTED), name_width)]
        parts += [
            fit(row.shown(v).stylize_before(s), value_width + 1, right=True)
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
        elif not low and (labelled or room - name_width > _LEAST_GAUGE):
            parts.append(say(row.requested and f"  {row.requested}", MUTED))
        yield line(*parts).truncate(max(width, 1), ellipsis=True)
