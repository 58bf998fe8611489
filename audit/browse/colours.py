"""Three drawn numbers that make one colour."""

import colorsys
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dr_audit.audit.catalog import DrawnParameter

_NAMED_AS_COLOUR = re.compile("colou?r|rgb", re.IGNORECASE)


@dataclass(frozen=True)
class DrawnColour:
    name: str
    channels: list[DrawnParameter]
    is_hsv: bool

    def of(self, values: Sequence[object]) -> str | None:
        """As `#rrggbb`. None if a channel is missing or outside its range, which its number then shows."""
        shares = []
        for value, channel in zip(values, self.channels, strict=True):
            low, high = channel.bounds or (0, self._full)
            if not (isinstance(value, float) and max(low, 0) <= value <= min(high, self._full)):
                return None
            shares.append(value / self._full)
        rgb = colorsys.hsv_to_rgb(*shares) if self.is_hsv else shares
        return "#" + bytes(round(255 * share) for share in rgb).hex()

    def in_row(self, row: Mapping[str, object]) -> str | None:
        return self.of([row[channel.column] for channel in self.channels])

    @property
    def _full(self) -> float:
        in_bytes = not self.is_hsv and any(each.bounds and each.bounds[1] > 2 for each in self.channels)
        return 255 if in_bytes else 1


def drawn_colours(parameters: Sequence[DrawnParameter]) -> dict[str, DrawnColour]:
    """By the name of each channel: `.r .g .b`, `.h .s .v`, or `.0 .1 .2` of what is called a colour."""
    absolute = {
        p.name: p
        for p in parameters
        if p.has_draws and (not p.declaration or p.declaration.operation == "absolute")
    }
    found: dict[str, DrawnColour] = {}
    for stem, _, last in (name.rpartition(".") for name in absolute):
        for letters in ("rgb", "hsv", "012"):
            names = [f"{stem}.{letter}" for letter in letters]
            is_named = letters != "012" or (_NAMED_AS_COLOUR.search(stem) and f"{stem}.4" not in absolute)
            if last == letters[0] and is_named and all(name in absolute for name in names):
                is_hsv = letters == "hsv" or (letters == "012" and "hsv" in stem.lower())
                found |= dict.fromkeys(names, DrawnColour(stem, [absolute[name] for name in names], is_hsv))
    return found
