"""The columns of the attempts table, and how a row fills them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from textual.content import Content

from dr_audit.audit.analyses.appearance_names import appearance_names
from dr_audit.audit.browse import Browser
from dr_audit.audit.browse.colours import DrawnColour
from dr_audit.audit.catalog import DrawnParameter, Row
from dr_audit.audit.foundation.text import number
from dr_audit.schemas import APPEARANCE
from dr_audit.schemas.distributions import truth
from dr_audit.tui.session import Session
from dr_audit.tui.styles import BAD, FAINT, MUTED, OUTCOME, SEVERITY, WARN, line, say, side_text, swatch

_NONE = say("-", FAINT)


@dataclass(frozen=True)
class Field:
    name: str
    """What it sorts by."""
    title: str
    width: int
    cell: Callable[[Row], object]
    right: bool = False


def outcome_text(session: Session, row: Row, width: int) -> Content:
    saves_episodes = not session.catalog.dataset.is_provenance_alone
    outcome, reason, status = row["outcome"], row["failure_reason"], row["episode_status"]
    if outcome is None:
        return say("no attempt", MUTED)
    sign, colour = OUTCOME.get(outcome, ("?", WARN))
    if outcome != "success":
        why = reason and session.short_reasons.fit(reason, width - 2)
        return say(f"{sign} {why or {'failure': 'failed'}.get(outcome, outcome)}", colour)
    if row["episode_index"] is not None or not saves_episodes:
        return line(say(sign, colour), " kept" if saves_episodes else " success")
    return say(f"{sign} {'not saved' if status in (None, 'never_saved') else status}", WARN)


def mark_text(session: Session, row: Row) -> Content:
    severity = session.audited.mark(row["attempt"], row["episode_index"])
    return say(*SEVERITY[severity]) if severity else say("✎" if row["note"] else "", WARN)


def fixed_fields(session: Session, browser: Browser, outcome_width: int, width: int) -> list[Field]:
    """Those that stay in view. A column that is empty throughout is left out, and in a narrow table
    what the details repeat.
    """
    narrow = width < 60
    names, inferred = appearance_names(browser.catalog), APPEARANCE in browser.catalog.inferred_groups

    def digits(name: str, least: int) -> int:
        return max(len(str(browser.ranges.get(name, (0, 0))[1])), least)

    def plain(name: str, title: str, style: str = "") -> Field:
        return Field(
            name, title, digits(name, len(title) + 1), lambda row: _value(row[name], style), right=True
        )

    def appearance(row: Row) -> Content:
        if (group := row[APPEARANCE]) is None:
            return _NONE
        name = say("inferred", MUTED) if inferred else names.get(group)
        return line(session.thumbnails.swatch(group), f" {group} ", name)

    def outcome(row: Row) -> Content:
        return outcome_text(session, row, outcome_width)

    def side(row: Row) -> Content:
        return side_text(session.sides_of(row["episode_index"])) or _NONE

    longest = len("inferred") if inferred else max(map(len, islice(names.values(), 100)), default=0)
    appearance_width = max(digits(APPEARANCE, 1) + 4 + min(longest, 8 if narrow else 14), len(APPEARANCE))
    attempts = bool(browser.counts.attempts)
    fields = [
        Field("", "", 1, lambda row: mark_text(session, row)),
        attempts and plain("attempt", "#"),
        "seed" in browser.ranges and not narrow and plain("seed", "seed", MUTED),
        APPEARANCE in browser.ranges and Field(APPEARANCE, APPEARANCE, appearance_width, appearance),
        attempts and Field("outcome", "outcome", outcome_width, outcome),
        bool(browser.counts.episodes)
        and not (width < 44 and session.split and APPEARANCE in browser.ranges)
        and plain("episode_index", "ep" if attempts else "episode"),
        session.split and Field("split", "split", 6 - narrow, side),
    ]
    return [field for field in fields if isinstance(field, Field)]


def scrolling_fields(browser: Browser, *, labelled: bool) -> list[Field]:
    """Those that left and right move through."""
    label = Field("label", "label", 10, lambda row: say(row["label"], WARN))
    rest = [
        Field("frame_count", "frames", 7, lambda row: _value(row["frame_count"]), right=True),
        Field("task", "task", 40, lambda row: _value(row["task"])),
    ]
    drawn = []
    for parameter in (each for each in browser.parameters if each.has_draws):
        if (colour := browser.colours.get(parameter.name)) is None:
            drawn.append(_parameter_field(parameter))
        elif parameter is colour.channels[0]:
            drawn.append(_colour_field(colour))
    return [label] * labelled + drawn + rest


def _colour_field(colour: DrawnColour) -> Field:
    def cell(row: Row) -> Content:
        if shown := colour.in_row(row):
            return line(swatch(shown), f" {shown}")
        return line(*(line(_parameter_field(each).cell(row), " ") for each in colour.channels))

    return Field(colour.channels[0].column, colour.name, max(len(colour.name) + 1, 10), cell)


def _parameter_field(parameter: DrawnParameter) -> Field:
    low, high = parameter.bounds or (-float("inf"), float("inf"))

    def cell(row: Row) -> Content:
        value = row[parameter.column]
        if not isinstance(value, float):
            return _value(value)
        if parameter.is_boolean:
            return say(truth(value))
        return say(number(value)) if low <= value <= high else say(f"{number(value)}!", BAD)

    width = max(len(parameter.name) + 1, 10)
    return Field(parameter.column, parameter.name, width, cell, right=not parameter.is_categorical)


def _value(value: object, style: str = "") -> Content:
    return _NONE if value is None else say(value, style)
