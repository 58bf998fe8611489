"""What an observation remembers: its history, and the previous action."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np

from dr_audit.audit.foundation.arrays import Floats, Mask
from dr_audit.audit.foundation.text import number
from dr_audit.audit.rules import Audit, NotChecked, Results, row_measure, rule
from dr_audit.audit.rules.observations.declared import (
    CONTRACT,
    Breach,
    Rows,
    StoredSegment,
    breached,
    declarations,
    declared_rows,
    differs,
    segments,
)
from dr_audit.audit.rules.observations.vectors import LAYOUT_RULES
from dr_audit.audit.sources.dataset import RowBatch
from dr_audit.schemas import Action
from dr_audit.schemas.contract import ActionForm

_FORMS: tuple[ActionForm, ...] = get_args(ActionForm)
# Rows that are lost, doubled or joined break every link between neighbouring rows.
_ROW_FAULTS = ("episode-length", "frame-index", "rows-repeated", "rollouts-joined")


@rule(
    "observations",
    about=(CONTRACT, segments("history", lambda segment: segment.history > 1)),
    caused_by=_ROW_FAULTS,
)
def history_mismatch(audit: Audit) -> Results:
    """The history in a row is not what the rows before it held.

    The frames are stacked in another order or layout than the contract declares, or the rows were saved
    at a lower rate than the policy ran at.

    Remedy: correct `history_layout` and `history_order`, or save every control step.
    """
    yield from breached(audit.measured(_history_steps), "the history of {subjects} is not the earlier rows'")


@rule(
    "observations",
    about=(CONTRACT, segments("history or previous action", lambda s: s.history > 1 or s.previous_action)),
    caused_by=(*_ROW_FAULTS, *LAYOUT_RULES),
)
def history_carried_over(audit: Audit) -> Results:
    """An episode starts with a history or a previous action that the reset should have cleared.

    The policy learns to start from the end of another episode, which a freshly started robot never has.
    A history must start as its `history_init` says, and a previous action as zeros.

    Remedy: clear the history and action buffers of the environments that are reset, to what the contract
    declares.
    """
    yield from breached(audit.measured(_first_rows), "the reset did not clear {subjects}")


@rule(
    "observations",
    about=(CONTRACT, segments("previous action", lambda segment: segment.previous_action)),
    caused_by=(*_ROW_FAULTS, *LAYOUT_RULES),
)
def previous_action_mismatch(audit: Audit) -> Results:
    """The declared previous action is not the action of the row before.

    It is the row's own action, which hands the policy its answer; or an older one; or another form of it
    than the contract says: raw, clipped or target.

    Remedy: build the observation before the action is chosen, and declare the form that it holds.
    """
    for declared in declarations(audit):
        feature = (declared.contract.action or Action()).feature
        if feature not in audit.dataset.value_columns and any(
            s.previous_action for _, s, _ in declared.places
        ):
            yield NotChecked(f"the contract declares a previous action, but there is no feature {feature}")
    yield from breached(audit.measured(_action_steps), "{subjects} is not the previous row's action")


@dataclass(frozen=True)
class _PreviousAction:
    """A previous-action segment, with the elements of the action that it should repeat."""

    rows: Rows
    part: StoredSegment
    action: Action
    elements: slice

    def misses(self, back: int = 1, form: ActionForm | None = None) -> Mask:
        """For each row, whether it differs from the action `back` rows earlier, were it of this form."""
        form = form or self.part.segment.previous_action or "raw"
        # A later form follows from an earlier one, but not the reverse.
        common = max(form, self.action.stored, key=_FORMS.index)
        held = self.part.at_age()
        acted = np.roll(
            self.rows.values[self.action.feature][:, self.elements].astype(np.float64), back, axis=0
        )
        slack = self.part.noise * max(float(np.abs(self.action.scale).max()), 1)
        wrong = differs(
            self._as(common, held, form), self._as(common, acted, self.action.stored), self.part, slack
        )
        for limit in self.part.segment.clip or ():
            wrong &= differs(held, limit, self.part)
        return np.asarray(wrong.any(axis=1))

    def at_rest(self) -> Floats:
        """The target of a zero action."""
        return self._as("target", np.zeros(self.part.segment.width), "raw")

    def _as(self, wanted: ActionForm, values: Floats, form: ActionForm) -> Floats:
        if self.action.clip and form == "raw" and wanted != "raw":
            values = values.clip(*self.action.clip)
        if wanted == "target" and form != "target":
            scale, offset = (
                np.asarray(factors[self.elements] if isinstance(factors, list) else factors)
                for factors in (self.action.scale, self.action.offset)
            )
            values = offset + scale * values
        return values


def _previous_actions(rows: Rows) -> Iterator[_PreviousAction]:
    action = rows.declared.contract.action or Action()
    if action.feature not in rows.values.keys() - rows.declared.misfits.keys():
        return
    width = rows.values[action.feature].shape[1]
    # An action may come back in several segments, such as an arm's and a hand's.
    taken: Counter[tuple[str, str]] = Counter()
    for part in rows.parts():
        if form := part.segment.previous_action:
            start = taken[part.key, form] % width
            taken[part.key, form] += part.segment.width
            if start + part.segment.width <= width:
                yield _PreviousAction(rows, part, action, slice(start, start + part.segment.width))


@row_measure
def _action_steps(audit: Audit, batch: RowBatch) -> list[Breach]:
    breaches = []
    for rows in declared_rows(audit, batch):
        for previous in _previous_actions(rows):
            if (wrong := previous.misses() & (rows.frames > 0)).any():
                breaches.append(
                    Breach(previous.part.name, rows.episodes_with(wrong), _what_instead(previous, wrong))
                )
    return breaches


def _what_instead(previous: _PreviousAction, wrong: Mask) -> str:
    rows, declared = previous.rows, previous.part.segment.previous_action
    guesses: dict[str, tuple[int, ActionForm | None]]
    guesses = {f"it is the {form} action, not the {declared} one": (1, form) for form in _FORMS}
    guesses |= {"it is the same row's action": (0, None), "it is the action of two rows before": (2, None)}
    for guess, (back, form) in guesses.items():
        tested = wrong & (rows.frames >= back)
        if tested.any() and not previous.misses(back, form)[tested].any():
            return guess
    first = int(np.argmax(wrong))
    return f"first at frame {rows.frames[first]} of episode {rows.episodes_with(wrong)[0]}"


@row_measure
def _history_steps(audit: Audit, batch: RowBatch) -> list[Breach]:
    breaches = []
    for rows in declared_rows(audit, batch):
        for part in rows.parts():
            wrong = np.zeros(len(rows.frames), np.bool_)
            for age in range(1, part.segment.history):
                earlier = np.roll(part.at_age(), age, axis=0)
                wrong |= differs(part.at_age(age), earlier, part, 2 * part.noise).any(axis=1) & (
                    rows.frames >= age
                )
            if wrong.any():
                episodes = rows.episodes_with(wrong)
                example = f"first at frame {rows.frames[np.argmax(wrong)]} of episode {episodes[0]}"
                breaches.append(Breach(part.name, episodes, example))
    return breaches


@row_measure
def _first_rows(audit: Audit, batch: RowBatch) -> list[Breach]:
    return [
        breach
        for rows in declared_rows(audit, batch)
        for breach in (
            *map(_stale_action, _previous_actions(rows)),
            *(_stale_history(rows, p) for p in rows.parts()),
        )
        if breach
    ]


def _stale_action(previous: _PreviousAction) -> Breach | None:
    rows, part = previous.rows, previous.part
    first = part.at_age()[rows.starts]
    misses = previous.misses()
    stale = differs(first, 0.0, part, part.noise).any(axis=1)
    # Where it is not the previous action at all, that is the fault.
    stale &= rows.per_episode(misses & (rows.frames > 0)) == 0
    continues = ~misses[rows.starts]
    if part.segment.previous_action == "target":
        # A target may rightly start at any pose, so only the last episode's own is known to be stale.
        stale &= continues & differs(first, previous.at_rest(), part, part.noise).any(axis=1)
        stale &= differs(first, np.roll(first, 1, axis=0), part, part.noise).any(axis=1)
    if not stale.any():
        return None
    at = int(np.argmax(stale & continues if (stale & continues).any() else stale))
    what = "the last action of the episode before" if continues[at] else f"{_values(first[at])}, not zeros"
    return Breach(part.name, rows.episodes[stale].tolist(), f"episode {rows.episodes[at]} starts with {what}")


def _stale_history(rows: Rows, part: StoredSegment) -> Breach | None:
    if part.segment.history == 1:
        return None
    first = np.stack([part.at_age(age)[rows.starts] for age in range(part.segment.history)], axis=1)
    last = part.at_age()[rows.starts - 1]
    unlike = {
        "zeros": np.asarray(differs(first[:, 1:], 0.0, part).any(axis=(1, 2))),
        "repeat": np.asarray(differs(first[:, 1:], first[:, :1], part, 2 * part.noise).any(axis=(1, 2))),
    }
    init = part.segment.history_init
    stale = unlike[init] if init else unlike["zeros"] & unlike["repeat"]
    if not stale.any():
        return None
    continues = stale & ~differs(first[:, 1], last, part).any(axis=1)
    at = int(np.argmax(continues if continues.any() else stale))
    other = next(
        (f"history_init {name}, not {init}" for name, flags in unlike.items() if not flags[at]), None
    )
    what = other or ("the last frames of the episode before" if continues[at] else _values(first[at, 1]))
    return Breach(part.name, rows.episodes[stale].tolist(), f"episode {rows.episodes[at]} starts with {what}")


def _values(values: Floats) -> str:
    return "[" + ", ".join(map(number, values[:3])) + (", ...]" if len(values) > 3 else "]")
