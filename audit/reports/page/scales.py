"""Where things lie in a plot, in pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dr_audit.audit.analyses.bins import Bin
from dr_audit.audit.analyses.coverage import CoverageReport
from dr_audit.audit.analyses.triage import Selection

WIDTH, HEIGHT = 460, 250
TOP, RIGHT, BOTTOM = 12, WIDTH - 18, HEIGHT - 42
CHARACTER = 6.4


@dataclass(frozen=True)
class Scale:
    """Equal room for each bin, from the pixel `start` to `end`."""

    bins: Sequence[Bin]
    start: float = 46
    end: float = RIGHT

    @property
    def step(self) -> float:
        return (self.end - self.start) / len(self.bins)

    def at(self, place: float) -> float:
        return self.start + place * self.step

    def of(self, value: float | str) -> float | None:
        for place, each in enumerate(self.bins):
            if value in (each.values or []):
                return self.at(place + 0.5)
            if isinstance(value, float) and each.low is not None and each.high is not None:  # noqa: SIM102
                if each.low <= value <= each.high:
                    return self.at(place + (value - each.low) / (each.high - each.low))
        return None

    def ticks(self, room: float = 0) -> list[tuple[float, str]]:
        """Thinned out so that each has `room`."""
        if self.bins[0].values is not None:
            ticks = [
                (self.at(place + 0.5), shortened(each.label, 16)) for place, each in enumerate(self.bins)
            ]
        else:
            edges = [
                *(each.label.split(" to ")[0] for each in self.bins),
                self.bins[-1].label.split(" to ")[1],
            ]
            ticks = [(self.at(place), edge) for place, edge in enumerate(edges)]
        return ticks[:: math.ceil(room / abs(self.step)) or 1]

    @property
    def label_width(self) -> float:
        return CHARACTER * max(len(text) for _, text in self.ticks())


def scales(across: Sequence[Bin], up: Sequence[Bin] = ()) -> tuple[Scale, Scale]:
    vertical = Scale(up or [Bin(label="", values=[""])], BOTTOM, TOP)
    return Scale(across, 30 + vertical.label_width), vertical


def height(share: float, top: float = 1) -> float:
    return BOTTOM - share / top * (BOTTOM - TOP)


def shares(selection: Selection) -> tuple[list[tuple[float, float, float]], float]:
    """In each bin, the share of all that was requested, attempted and kept; and the top of their axis."""
    bins = selection.bins
    attempts, episodes = (sum(getattr(each, name) for each in bins) or 1 for name in ("attempted", "kept"))
    each_bin = [(each.requested or 0, each.attempted / attempts, each.kept / episodes) for each in bins]
    return each_bin, min(math.ceil(max(map(max, each_bin)) * 5) / 5, 1) or 1


def amounts(atlas: CoverageReport, side: str | None) -> list[int]:
    return [cell.sides[side] if side else cell.count for cell in atlas.cells]


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
