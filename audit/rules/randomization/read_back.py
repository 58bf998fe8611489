"""Draws against what the simulator reported after the reset."""

import numpy as np

from dr_audit.audit.foundation.arrays import Floats, Mask
from dr_audit.audit.foundation.text import number, some
from dr_audit.audit.rules import Audit, NotChecked, Results
from dr_audit.audit.rules.randomization.draws import NUMBERS, DrawSeries, all_series, any_series, draw_rule
from dr_audit.audit.rules.randomization.faults import Fault, findings, quantity

# Simulators hold float32, and a read-back is often worked out from several such values.
_OF_VALUE, _OF_RANGE, _AT_LEAST = 1e-5, 1e-3, 1e-9
# An object that is put down settles a little before its pose is read.
_OF_RANGE_IF_PLACED, _PLACED = 0.05, ("task", "geometry")


def _faults(audit: Audit) -> list[Fault]:
    return [fault for series in audit.shared(all_series) if (fault := _fault(series))]


def _fault(series: DrawSeries) -> Fault | None:
    known = np.isfinite(series.read_back)
    if series.labels is not None or not known.any():
        return None
    drawn, read = series.values[known], series.read_back[known]
    bounds = series.distribution and series.distribution.bounds()
    width = float(np.ptp(bounds or drawn)) or abs(float(drawn[0])) / 10
    is_placed = series.declared is not None and series.declared.category in _PLACED
    slack = (_OF_RANGE_IF_PLACED if is_placed else _OF_RANGE) * width + _AT_LEAST

    def close(first: Floats, second: Floats | float) -> Mask:
        return np.asarray(np.abs(first - second) <= _OF_VALUE * np.abs(second) + slack)

    if not (wrong := ~close(read, drawn)).any():
        return None
    attempts, first = series.attempts(known)[wrong], np.flatnonzero(wrong)[0]
    seen = f"{series.title}: attempt {attempts[0]} drew {drawn[first]:.6g} and read back {read[first]:.6g}"
    level, unchanged = float(read[first]), series.declared and series.declared.nominal_draw
    is_nominal = isinstance(unchanged, float) and bool(close(read[first], unchanged))
    stuck = bool(close(read[wrong], level).all()) and (is_nominal or np.ptp(drawn[wrong]) > 0)
    if stuck and _is_friction(series):
        for limit, word in ((np.maximum, "below"), (np.minimum, "above")):
            # If no draw got through either way, nothing says that it was ever applied.
            if close(read, limit(drawn, level)).all() and (word == "below" or not close(read, level).all()):
                evidence = f"{seen}; no contact had a friction {word} {number(level)}"
                return Fault(
                    "friction-masked",
                    series.name,
                    "had its draw masked by the other surface",
                    attempts,
                    evidence,
                )
    if stuck and (is_nominal or close(read, level).all()):
        evidence = f"{seen}; it stayed at {number(level)}" + (", its nominal value" if is_nominal else "")
        return Fault("draw-not-applied", series.name, "did not take the value drawn", attempts, evidence)
    order = np.argsort(series.timeline.env[series.rows[known]], kind="stable")
    follows = np.diff(series.timeline.env[series.rows[known]][order]) == 0
    now, before = order[1:][follows], order[:-1][follows]
    explanations = {
        "each read-back is the one before times the draw, so resets compound": read[before] * drawn[now],
        "each read-back is the one before plus the draw, so resets compound": read[before] + drawn[now],
        "each read-back is the previous attempt's draw, so it takes effect one reset late": drawn[before],
    }
    why = [
        text for text, expected in explanations.items() if len(now) > 1 and close(read[now], expected).all()
    ]
    claim = "read back differently from the draw"
    return Fault("read-back-differs", series.name, claim, attempts, "; ".join([seen, *why[:1]]))


def _is_friction(series: DrawSeries) -> bool:
    return series.labels is None and "friction" in series.name.lower()


_FRICTION = any_series("no draws of friction", _is_friction)


def _compared(audit: Audit, name: str) -> Results:
    yield from findings(fault for fault in audit.shared(_faults) if fault.rule == name)
    concerned = _is_friction if name == "friction-masked" else lambda series: True
    numeric = [series for series in audit.shared(all_series) if series.labels is None]
    read = {series.name for series in numeric if np.isfinite(series.read_back).any()}
    if not read:
        yield NotChecked("no value was read back from the simulator, so nothing shows that draws took effect")
    elif unread := [quantity(s.name) for s in numeric if s.name not in read and concerned(s)]:
        yield NotChecked(f"{some(unread)} had no read-back, so nothing shows that those draws took effect")


@draw_rule(about=NUMBERS, diagnosis=_compared)
def read_back_differs() -> None:
    """After a reset, the simulator reported another value than the one that was drawn.

    The episode shows other physics than its provenance says. The evidence says so if the draws compound
    from reset to reset, or take effect one reset late. A difference within 0.1% of the range passes as
    rounding, and for a `task` or `geometry` parameter one within 5% as settling.

    Remedy: apply each draw to a nominal value captured once, and read it back in the same terms: a ratio
    for a ratio.
    """


@draw_rule(about=NUMBERS, diagnosis=_compared)
def draw_not_applied() -> None:
    """A value was drawn, but the simulator kept the one that it had.

    The provenance shows a variety that the episodes do not have. The setter was never called, missed one
    of its targets, or ran before a reset that put the nominal value back.

    Remedy: apply the draw after the simulator's own reset, to every target.
    """


@draw_rule(about=_FRICTION, diagnosis=_compared)
def friction_masked() -> None:
    """A friction draw reached the contact only on one side of a fixed value.

    Genesis and MuJoCo give a contact the larger friction of its two surfaces, so lowering the object's
    alone changes nothing. The slippery part of the range was never simulated.

    Remedy: scale both surfaces of each contact by the same ratio, and read back the contact's friction.
    """
