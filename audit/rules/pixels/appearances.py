"""The appearance draws of each episode, as what they should do to a picture.

Only its name tells a surface that fills the picture from one small object, or a brightness from a position.
"""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dr_audit.audit.catalog import DrawnParameter
from dr_audit.audit.foundation.arrays import Floats
from dr_audit.audit.rules import Audit

_LARGE = re.compile(r"table|floor|ground|wall|backdrop|sky|counter|desk|arena|light|ambient|scene")
_SMALL = re.compile(r"object|leg|logo|highlight|specular|emissi")
_CHANNEL = re.compile(r"(.+)[._](?:([rgb])|([012]))")
_COLOUR = re.compile(r"colou?r|rgb|tint|albedo|diffuse")
_BRIGHTNESS = re.compile(
    r"(?:^|[._])(?:light|lighting|ambient|intensity|brightness|diffuse)(?:[._](?:scale|ratio|\d+))?$"
)
_FINISH = re.compile(
    r"(?:colou?r|texture|material|table|floor|ground|wall|backdrop|desk)(?:[._](?:name|id))?$"
)
_MOST_OPTIONS = 32


@dataclass(frozen=True)
class DrawnAppearance:
    """One thing that is drawn: a colour's three channels count as one."""

    name: str
    kind: Literal["colour", "brightness", "choice", "other"]
    is_large: bool
    values: Floats
    """A row for each of `Looks.episodes`, NaN without a draw: logarithms, or a 1 under the option chosen."""
    names_channels: bool = False
    """Whether its parts are called r, g and b, and not just numbered."""


@dataclass(frozen=True)
class Appearances:
    episodes: list[int]
    runs: list[str]
    drawn: list[DrawnAppearance]

    def rows(self, episodes: list[int]) -> np.ndarray:
        return np.searchsorted(self.episodes, episodes)


def is_large(parameter: DrawnParameter) -> bool:
    name = parameter.name.lower()
    return _is_appearance(parameter) and bool(_LARGE.search(name)) and not _SMALL.search(name)


def _is_appearance(parameter: DrawnParameter) -> bool:
    return parameter.declaration is not None and parameter.declaration.category == "appearance"


def appearance_draws(audit: Audit) -> list[DrawnParameter]:
    return [p for p in audit.catalog.parameters if p.has_draws and _is_appearance(p)]


def appearances(audit: Audit) -> Appearances:
    return audit.shared(_appearances)


def _appearances(audit: Audit) -> Appearances:
    parameters = appearance_draws(audit)
    columns = ", ".join(["episode_index", "run_id", *(parameter.sql for parameter in parameters)])
    rows = audit.catalog.rows(f"SELECT {columns} FROM episodes ORDER BY episode_index")
    parts: dict[str, list[DrawnParameter]] = {}
    for parameter in parameters:
        channel = _CHANNEL.fullmatch(parameter.name.lower())
        is_channel = channel and not parameter.is_categorical and (channel[2] or _COLOUR.search(channel[1]))
        parts.setdefault(parameter.name[:-2] if is_channel else parameter.name, []).append(parameter)
    drawn = []
    for name, own in parts.items():
        own.sort(key=lambda parameter: "rgb012".find(parameter.name[-1].lower()))
        drawn.append(_appearance(name, own, [[row[parameter.column] for parameter in own] for row in rows]))
    return Appearances([row["episode_index"] for row in rows], [row["run_id"] or "" for row in rows], drawn)


def _appearance(name: str, parts: list[DrawnParameter], draws: list[list[object]]) -> DrawnAppearance:
    first, declared = parts[0], parts[0].declaration
    nothing = DrawnAppearance(name, "other", False, np.empty((len(draws), 0)))
    if declared is None or declared.when in ("step", "event"):
        return nothing
    if first.is_categorical:
        options = sorted({str(draw) for draw, *_ in draws if draw is not None})
        chosen = [
            [np.nan if draw is None else str(draw) == option for option in options] for draw, *_ in draws
        ]
        large = is_large(first) and bool(_FINISH.search(name.lower()))
        return (
            DrawnAppearance(name, "choice", large, np.array(chosen, float))
            if 0 < len(options) <= _MOST_OPTIONS
            else nothing
        )
    is_brightness = len(parts) == 1 and is_large(first) and _BRIGHTNESS.search(name.lower())
    if len(parts) != 3 and not is_brightness:
        return nothing
    values = np.array(draws, float).reshape(len(draws), len(parts))
    values[~np.isfinite(values)] = np.nan
    if declared.operation == "add" or (values < 0).any():
        nominals = [part.declaration.nominal if part.declaration else None for part in parts]
        if not all(isinstance(nominal, float) for nominal in nominals):
            return nothing
        values = (values + np.array(nominals, float)).clip(0)
    # No channel of a lit surface is quite black.
    logs = np.log(values + 0.05 * np.nanmax(values, initial=1e-6))
    return DrawnAppearance(
        name, "brightness" if is_brightness else "colour", is_large(first), logs, first.name[-1] in "rR"
    )
