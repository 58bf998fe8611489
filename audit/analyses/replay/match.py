"""Whether an unchanged replay came out as the record says, and if not, what else is different."""

from collections.abc import Iterator

from pydantic import JsonValue

from dr_audit.audit.analyses.comparison import DRAW_TOLERANCE, AttemptIn, Difference, Parting, compare
from dr_audit.audit.analyses.details import AttemptBrief, attempt_row
from dr_audit.audit.analyses.replay.replayers import run_of
from dr_audit.schemas.base import Model

_ENVIRONMENT = {"collector_version", "libraries", "backend", "git_commit", "asset_hashes", "settings"}


class Drift(Model):
    name: str
    """What differs, such as `libraries.numpy`."""
    recorded: JsonValue
    """Its value in the recorded run. Null if that has none."""
    replayed: JsonValue
    """Its value in the replay. Null if that has none."""


class Match(Model):
    draws_match: bool
    """The replay drew the same values, within `draw_tolerance`."""
    draw_tolerance: float
    """Relative."""
    differing_draws: list[Difference]
    """The draws that differ, the largest difference first."""
    outcome_matches: bool
    """The failure reason too, where both have one."""
    outcome: AttemptBrief
    """How the replay ended."""
    trajectory_matches: bool | None
    """Null if it could not be compared."""
    trajectory_tolerance: float
    """Absolute, on every recorded value of every frame."""
    trajectory: Parting | None
    """Where its motion parts from the recorded one, if at all. Null if that could not be compared."""
    trajectory_not_compared: str | None
    """Why the motion could not be compared. Null if it was."""
    environment: list[Drift]
    """The versions and settings that differ."""

    @property
    def holds(self) -> bool:
        return self.draws_match and self.outcome_matches and self.trajectory_matches is not False


def brief(attempt: AttemptIn) -> AttemptBrief:
    row = attempt_row(attempt.catalog, attempt.attempt)
    return AttemptBrief(**{name: row[name] for name in AttemptBrief.model_fields})


def match(original: AttemptIn, replayed: AttemptIn, tolerance: float) -> Match:
    compared, then, now = compare(original, replayed, tolerance), brief(original), brief(replayed)
    reasons = {then.failure_reason, now.failure_reason} - {None}
    return Match(
        draws_match=not compared.differences,
        draw_tolerance=DRAW_TOLERANCE,
        differing_draws=compared.differences,
        outcome_matches=then.outcome == now.outcome and len(reasons) < 2,
        outcome=now,
        trajectory_matches=compared.parting.frame is None if compared.parting else None,
        trajectory_tolerance=tolerance,
        trajectory=compared.parting,
        trajectory_not_compared=compared.no_parting_because,
        environment=list(
            _drifts("", *(run_of(side).model_dump(include=_ENVIRONMENT) for side in (original, replayed)))
        ),
    )


def _drifts(name: str, recorded: JsonValue, replayed: JsonValue) -> Iterator[Drift]:
    if isinstance(recorded, dict) and isinstance(replayed, dict):
        for key in recorded | replayed:
            yield from _drifts(f"{name}.{key}" if name else key, recorded.get(key), replayed.get(key))
    elif recorded != replayed:
        yield Drift(name=name, recorded=recorded, replayed=replayed)
