"""A replay from start to end. An unchanged rerun is always part of it: without one, a flip proves nothing."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from dr_audit.audit.analyses.comparison import AttemptIn, Difference, Parting, compare
from dr_audit.audit.analyses.details import AttemptBrief
from dr_audit.audit.analyses.replay.match import Match, brief, match
from dr_audit.audit.analyses.replay.replayers import Overrides, RefusedError, Rerunner
from dr_audit.audit.analyses.replay.suspects import Suspect, suspects
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.foundation.document import Document
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import suggestion
from dr_audit.schemas.base import Model

TOLERANCE = 1e-4
MOST_TRIALS = 12


class Trial(Model):
    """A rerun with something changed."""

    overrides: dict[str, float | str]
    """The values that were put in place of the recorded draws, by parameter."""
    changes: list[Difference]
    """The draws that differ from the record, the largest difference first."""
    outcome: AttemptBrief
    """How the rerun ended."""
    flips: bool
    """It succeeds where the record and the unchanged replay fail, or the reverse."""
    trajectory: Parting | None
    """Where its motion visibly parts from the recorded one. Null if that could not be compared."""
    folder: str
    """Its name within --output."""


class ReplayReport(Document):
    """What `replay` gives: whether the rerun matches its record, and which changes flip its outcome."""

    dataset: str
    """The dataset's folder."""
    recorded: AttemptBrief
    """How the attempt ended when it was recorded."""
    matches: bool
    """Nothing that could be compared differs in the unchanged replay."""
    match: Match
    """The unchanged replay, compared with the record."""
    trials: list[Trial]
    """The reruns with something changed, in the order in which they were made."""
    flipped_by: list[str]
    """The parameters that flip the outcome by themselves."""
    untried: dict[str, str]
    """Suspects of --explain that were not tried, and why."""


@dataclass(frozen=True)
class Replay:
    report: ReplayReport
    shown: AttemptIn
    """The rerun that is most worth watching."""
    title: str


def assignments(overrides: Overrides) -> str:
    return ", ".join(f"{name}={v if isinstance(v, str) else f'{v:g}'}" for name, v in overrides.items())


def replay(
    catalog: Catalog,
    attempt: int,
    output: Path,
    overrides: Overrides | None = None,
    *,
    explain: bool = False,
    tolerance: float = TOLERANCE,
    most_trials: int = MOST_TRIALS,
    progress: Callable[[str], None] = lambda line: None,
) -> Replay:
    """Each rerun becomes a dataset in the folder `output`. Raises AuditError."""
    original = AttemptIn(catalog, attempt)
    recorded = brief(original)
    if recorded.outcome == "running":
        raise AuditError(f"attempt {attempt} is still running")
    if explain and recorded.outcome == "success":
        raise AuditError(f"attempt {attempt} succeeded, so there is no failure to explain")
    with closing(Rerunner(original)) as rerunner:
        bench = _Bench(original, rerunner, output, progress)
        if overrides:  # first, so that a mistyped one is refused at once
            bench.try_typed(overrides)
        unchanged = bench.rerun({}, "unchanged")
        matched = match(original, unchanged, tolerance)
        reproduced = (matched.outcome.outcome == "success") == (recorded.outcome == "success")
        untried = (
            bench.try_suspects(suspects(catalog, attempt), most_trials) if explain and reproduced else {}
        )
    trials = [trial.model_copy(update={"flips": trial.flips and reproduced}) for trial in bench.trials]
    report = ReplayReport(
        dataset=str(catalog.dataset.root),
        recorded=recorded,
        matches=matched.holds,
        match=matched,
        trials=trials,
        flipped_by=[name for t in trials if t.flips and len(t.overrides) == 1 for name in t.overrides],
        untried=untried,
    )
    best = next((trial for trial in trials if trial.flips or overrides), None)
    if best is None:
        return Replay(report, unchanged, "replay")
    return Replay(report, bench.reruns[best.folder], f"replay with {assignments(best.overrides)}")


@dataclass
class _Bench:
    original: AttemptIn
    rerunner: Rerunner
    output: Path
    progress: Callable[[str], None]
    trials: list[Trial] = field(default_factory=list)
    reruns: dict[str, AttemptIn] = field(default_factory=dict)

    def rerun(self, overrides: Overrides, folder: str) -> AttemptIn:
        self.reruns[folder] = rerun = self.rerunner.rerun(overrides, self.output / folder)
        self.progress(f"{assignments(overrides) or 'unchanged'}: {brief(rerun).what_happened}")
        return rerun

    def try_typed(self, overrides: Overrides) -> None:
        known = [parameter.name for parameter in self.original.catalog.parameters]
        try:
            self._try(overrides)
        except RefusedError as error:
            hints = "".join(suggestion(name, known) for name in overrides if name not in known)
            raise RefusedError(f"{error}{hints}") from error

    def try_suspects(self, rounds: list[list[Suspect]], most: int) -> dict[str, str]:
        """One at a time, up to the end of the first round with a flip. If none flips, all of them at once."""
        untried: dict[str, str] = {}
        for members in rounds:
            found = any(trial.flips for trial in self.trials)
            for suspect in members:
                if found or len(self.trials) >= most:
                    untried[suspect.parameter] = "a likelier one flips it" if found else "past --max-trials"
                    continue
                try:
                    self._try({suspect.parameter: suspect.value})
                except RefusedError as error:
                    untried[suspect.parameter] = str(error)
        if self.trials[1:] and not any(trial.flips for trial in self.trials):
            self._try({name: value for trial in self.trials for name, value in trial.overrides.items()})
        return untried

    def _try(self, overrides: Overrides) -> None:
        # A refused trial may leave its folder behind.
        folder = f"trial-{len(list(self.output.glob('trial-*'))) + 1}"
        rerun = self.rerun(overrides, folder)
        compared, outcome = compare(self.original, rerun), brief(rerun)
        self.trials.append(
            Trial(
                overrides=dict(overrides),
                changes=compared.differences,
                outcome=outcome,
                flips=(outcome.outcome == "success") != (brief(self.original).outcome == "success"),
                trajectory=compared.parting,
                folder=folder,
            )
        )
