"""Themes, the meaning of each colour, and the one way in which text reaches the screen."""

from collections.abc import Iterable

from textual.content import Content
from textual.theme import Theme

from dr_audit.audit.foundation.text import printable

# The backgrounds are all but grey, or a terminal of 256 colours would turn them navy.
DARK = Theme(
    name="audit-dark",
    primary="#6cb6ff",
    secondary="#b79cff",
    accent="#6cb6ff",
    success="#62d196",
    warning="#f0c05a",
    error="#ff7b7b",
    foreground="#e0e2e6",
    background="#14161a",
    surface="#1b1e23",
    panel="#282c34",
    variables={"footer-key-foreground": "#6cb6ff", "footer-background": "#282c34"},
)
LIGHT = Theme(
    name="audit-light",
    primary="#0b62c4",
    secondary="#7443d1",
    accent="#0b62c4",
    success="#14783f",
    warning="#946200",
    error="#c42b2b",
    foreground="#1f2630",
    background="#fcfcfc",
    surface="#f2f3f4",
    panel="#e3e5e8",
    dark=False,
    variables={"footer-key-foreground": "#0b62c4", "footer-background": "#e3e5e8"},
)

MUTED = "$foreground 62%"
FAINT = "$foreground 25%"
ACCENT = "$primary"
OTHER = "$secondary"
GOOD = "$success"
WARN = "$warning"
BAD = "$error"

# Colour never stands alone: each of these goes with its sign.
SEVERITY = {"error": ("!", f"bold {BAD}"), "warning": ("?", f"bold {WARN}"), "info": ("i", ACCENT)}
OUTCOME = {"success": ("✓", GOOD), "failure": ("✗", BAD), "crashed": ("↯", WARN), "running": ("…", ACCENT)}

_LONGEST = 2000


def say(value: object, style: str = "") -> Content:
    """Any value as inert text: neither markup nor terminal escapes in it have an effect."""
    if isinstance(value, Content):
        return value
    text = "" if value is None else printable(str(value)[:_LONGEST])
    return Content.styled(text, style) if style else Content(text)


def line(*parts: object) -> Content:
    return Content.assemble(*map(say, parts))


def dotted(parts: Iterable[object]) -> Content:
    """The parts that are not empty, with a dot between them."""
    return say(" · ", FAINT).join([say(part) for part in parts if part])


def lines(parts: Iterable[object]) -> Content:
    return Content("\n").join([say(part) for part in parts])


def fit(value: object, width: int, *, right: bool = False) -> Content:
    """Exactly `width` cells."""
    text = say(value).truncate(max(width, 0), ellipsis=True)
    gap = " " * (width - text.cell_length)
    return Content.assemble(gap, text) if right else Content.assemble(text, gap)


def centred(value: object, width: int) -> Content:
    text = say(value)
    return fit(Content.assemble(" " * ((width - text.cell_length) // 2), text), width)


def spread(left: object, right: object, width: int) -> Content:
    """One part at each end of a line. The left one gives way."""
    end = say(right).truncate(max(width, 0), ellipsis=True)
    return Content.assemble(fit(left, width - end.cell_length), end)


def swatch(colour: str) -> Content:
    return say("▇▇", colour)


def side_text(sides: Iterable[str]) -> Content:
    names = list(sides)
    return say("+".join(names), BAD if names[1:] else MUTED if names == ["train"] else OTHER)
