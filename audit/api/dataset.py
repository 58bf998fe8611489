"""An opened dataset, with a method for each command.

A method imports its analysis when it is called, so that no command pays for another's libraries.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from dr_audit.audit.analyses.splits import Claim
from dr_audit.audit.api.arguments import (
    Place,
    Rollouts,
    SplitArguments,
    as_flags,
    as_settings,
    named_paths,
    number,
    refusing,
    several,
)
from dr_audit.audit.api.opened import OpenDataset
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.text import count
from dr_audit.audit.foundation.work import Progress, unreported
from dr_audit.audit.rules.verdict import CheckReport, run_rules

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import NDArray

    from dr_audit.audit.analyses.coverage import CoverageReport, Unit
    from dr_audit.audit.analyses.details import Details
    from dr_audit.audit.analyses.diff.results import Diff
    from dr_audit.audit.analyses.evaluation import EvalReport
    from dr_audit.audit.analyses.importing import ImportReport
    from dr_audit.audit.analyses.plan import CollectionPlan
    from dr_audit.audit.analyses.relink import RelinkReport
    from dr_audit.audit.analyses.relink.edit import EditReport
    from dr_audit.audit.analyses.repair import RepairReport
    from dr_audit.audit.analyses.replay.report import ReplayReport
    from dr_audit.audit.analyses.splits.planner import NewTo
    from dr_audit.audit.analyses.splits.save import SavedSplit
    from dr_audit.audit.analyses.summary import Summary
    from dr_audit.audit.analyses.triage import TriageReport
    from dr_audit.audit.sources.frames import FrameSource
    from dr_audit.schemas import Contract

Shares = Mapping[str, float | str] | Iterable[tuple[str, float | str]]


@refusing()
def open(
    dataset: Place,
    *,
    config: Place | bool = True,
    progress: Progress = unreported,
    **split: Unpack[SplitArguments],
) -> AuditedDataset:
    """Open a dataset: a folder or file, a repo id in the local LeRobot cache, or `hf://owner/name`.

    `split` takes the options that name a split and its claim, such as `eval="24:30"` or `split="split.json"`.
    A list of episodes or seeds may be text, a `range` or any numbers.

    `config` is the settings file. By default it is the nearest, as on the command line; `False` means none.

    `progress` is called during long work with what is being done, how much is done and how much there is.
    """
    data = AuditedDataset(dataset, as_flags(split), config, progress, follows_changes=True)
    if data.flags.side_flags:
        data.read().required_split()
    return data


@refusing()
def import_(
    dataset: Place,
    sources: Place | Iterable[Place] = (),
    *,
    kind: str | None = None,
    map: Mapping[str, str] | None = None,
    declare: Place | None = None,
    dry_run: bool = False,
    progress: Progress = unreported,
) -> ImportReport:
    """As `AuditedDataset.import_`, but `dataset` may be a new folder, which then holds attempts alone."""
    from dr_audit.audit.analyses.importing import import_sources

    paths, declared = [Path(source) for source in several(sources)], Path(declare) if declare else None
    return import_sources(os.fspath(dataset), paths, kind, map or {}, declared, progress, dry_run=dry_run)


class AuditedDataset(OpenDataset):
    """What `open` returns. Each command is a method with the same options, and returns the document that
    `--format json` prints.

    A method prints nothing and never exits. Where the command would exit with 2, it raises `AuditError`;
    but a check or a diff that could not verify everything returns its report, with an `exit_status` of 2.
    If the dataset has changed on disk, the next call reads it again. Split options that are given to a method
    outrank those given to `open`.
    """

    _frames: FrameSource | None = None

    def __repr__(self) -> str:
        catalog = self.catalog_of_metadata
        episodes, attempts = len(catalog.dataset.episodes), len(catalog.provenance.attempts)
        return f"<dataset {self.name!r}: {count(episodes, 'episode')}, {count(attempts, 'attempt')}>"

    @refusing()
    def check(
        self,
        *,
        quick: bool = False,
        deep: bool = False,
        fail_on: Literal["error", "warning"] | None = None,
        ignore: str | Iterable[str] = (),
        expect: str | None = None,
        require: Shares = (),
        require_frames: Shares = (),
        cluster: str | None = None,
        **split: Unpack[SplitArguments],
    ) -> CheckReport:
        """Run the rules on leakage, provenance and damage, and give the verdict.

        `require` maps a SQL condition to the least share of episodes that must meet it, such as
        `{"friction_ratio < 0.8": 0.1}`, and `require_frames` does the same for frames.
        """
        if quick and deep:
            raise AuditError("give --quick or --deep, not both")
        flags = as_settings(
            depth="quick" if quick else "deep" if deep else None,
            fail_on=fail_on,
            expect=expect,
            waive=[{"rule": r, "reason": "--ignore"} for names in several(ignore) for r in names.split(",")],
            require=[
                {"where": where, "min_share": share, "over": over}
                for over, shares in (("episodes", require), ("frames", require_frames))
                for where, share in (shares.items() if isinstance(shares, Mapping) else shares)
            ],
        )
        reading = self._read_with(split, tests_claim=True)
        reading = replace(reading, settings=reading.settings.under(flags))
        audit = reading.audit(self.progress, cluster)
        return reading.judge(audit, run_rules(audit))

    @overload
    def show(self, **split: Unpack[SplitArguments]) -> Summary: ...
    @overload
    def show(
        self,
        *,
        episode: int | None = None,
        attempt: int | None = None,
        frames: Place | None = None,
        **split: Unpack[SplitArguments],
    ) -> Details: ...
    @refusing()
    def show(
        self,
        *,
        episode: int | None = None,
        attempt: int | None = None,
        frames: Place | None = None,
        **split: Unpack[SplitArguments],
    ) -> Summary | Details:
        """Summarize the dataset, or give the seeds, draws and outcome of one episode or attempt.

        `frames` names a picture file in which to save some of that episode's or attempt's frames.
        """
        from dr_audit.audit.analyses.details import details_of, write_frames
        from dr_audit.audit.analyses.summary import summarize
        from dr_audit.audit.sources.fingerprint import fingerprint_at_hand

        if frames and episode is None and attempt is None:
            raise AuditError("--frames needs --episode or --attempt")
        reading = self._read_with(split, with_rows=episode is not None or attempt is not None)
        catalog = reading.catalog
        if episode is None and attempt is None:
            return summarize(catalog, reading.split, fingerprint_at_hand(catalog.dataset, self.progress))
        details, footage = details_of(catalog, number(episode), number(attempt), reading.split)
        if frames:
            write_frames(Path(frames), catalog, details, footage)
        return details

    @refusing()
    def sql(self, query: str, **split: Unpack[SplitArguments]) -> pa.Table:
        """Run one read-only DuckDB query over the dataset's views, such as `FROM attempts`."""
        catalog = self.catalog_for(query, split)
        return catalog.table(catalog.user_query(query))

    @refusing()
    def frame(
        self,
        episode: int | None = None,
        camera: str | None = None,
        index: int = 0,
        *,
        attempt: int | None = None,
    ) -> NDArray[Any]:
        """Decode one frame of an episode, or of an attempt's clip. By default it is the first camera's.

        Colour has the shape (height, width, 3), in 8-bit RGB. Depth has the shape (height, width), in metres,
        with NaN where there is no reading. A negative `index` counts from the end.
        """
        from dr_audit.audit.analyses.details import footage_of
        from dr_audit.audit.sources.frames import FrameSource

        catalog = self.catalog
        footage = footage_of(catalog, number(episode), number(attempt))
        if camera and footage.camera_keys and camera not in footage.camera_keys:
            raise AuditError(f"there is no camera {camera}; there are {', '.join(footage.camera_keys)}")
        if self._frames is None or self._frames.dataset is not catalog.dataset:
            self._frames = FrameSource(catalog.dataset)
        key = camera or next(iter(footage.camera_keys), "")
        picture = self._frames.decode(footage, key, index + footage.frame_count * (index < 0))
        return (picture.rgb if picture.depth is None else picture.depth).copy()

    @refusing()
    def triage(
        self, *, where: str | None = None, weights: Place | None = None, **split: Unpack[SplitArguments]
    ) -> TriageReport:
        """Say what failed, and which drawn parameters go with failure.

        `where` is a SQL condition that selects the attempts.

        `weights` names a CSV file for episode weights that undo the effect of keeping only successes.
        With a split, only the training episodes are weighted.
        """
        from dr_audit.audit.analyses.triage import triage
        from dr_audit.audit.analyses.triage.weights import WEIGHTS_FILE, write_weights

        if weights:
            WEIGHTS_FILE.require_writable(Path(weights))
        # The settings' split may be out of date, which must not keep anyone from asking why attempts failed.
        is_asked = weights or as_flags(split).over(self.flags).side_flags
        sides = self._read_with(split).split if is_asked else None
        catalog = self.catalog_for(where, split) if where else self._catalog(with_rows=bool(is_asked))
        result = triage(catalog, where, sides.train if sides else None)
        if weights:
            write_weights(Path(weights), result.weights, catalog)
        return result.report

    @refusing()
    def eval(
        self,
        rollouts: Rollouts,
        *,
        baseline: str | None = None,
        seed: int | None = None,
        map: Mapping[str, str] | None = None,
        **split: Unpack[SplitArguments],
    ) -> EvalReport:
        """Judge the rollouts of policies that were trained on this dataset. See `audit.eval`."""
        from dr_audit.audit.analyses.evaluation import evaluate, read_policies

        policies = read_policies(named_paths(rollouts), seed, map)
        return evaluate(policies, self.training(split), baseline, self.progress).report

    @refusing()
    def coverage(
        self,
        by: str | Sequence[str] = (),
        *,
        count: Unit | None = None,
        where: str | None = None,
        bins: int | Sequence[int] = (),
        sparse_below: int | None = None,
        **split: Unpack[SplitArguments],
    ) -> CoverageReport:
        """Count attempts, episodes or frames over one or two columns or SQL expressions."""
        from dr_audit.audit.analyses.coverage.report import SPARSE_BELOW, coverage

        reading = self._read_with(split)
        least = SPARSE_BELOW if sparse_below is None else sparse_below
        return coverage(
            reading.catalog,
            several(by),
            count,
            split=reading.split,
            where=where,
            bins=several(bins),
            sparse_below=least,
        )

    @refusing()
    def plan(
        self,
        output: Place,
        *,
        episodes: int,
        rollouts: Rollouts = (),
        map: Mapping[str, str] | None = None,
        seed: int | None = None,
        **split: Unpack[SplitArguments],
    ) -> CollectionPlan:
        """Say where to collect the next `episodes`, and save that as a plan for `dr_audit.recorder.Plan`.

        `rollouts`, `map` and `seed` are as for `audit.eval`. Without rollouts, it fills the gaps in coverage.
        """
        from dr_audit.audit.analyses.evaluation import read_policies
        from dr_audit.audit.analyses.plan import plan

        policies = read_policies(paths, seed, map) if (paths := named_paths(rollouts)) else []
        return plan(self.training(split), policies, episodes, Path(output))

    @refusing()
    def split(
        self,
        output: Place,
        *,
        claim: Claim | None = None,
        eval_fraction: float | None = None,
        group: str | None = None,
        hold_out: str | None = None,
        keep: Place | None = None,
        new_to: NewTo = "both",
        fresh: bool = False,
        exclude: str | None = None,
        include_failures: bool = False,
    ) -> SavedSplit:
        """Plan a split that passes `check`, and save it. Episodes that `output` already places stay put."""
        from dr_audit.audit.analyses.splits.plan import PlanOptions, plan_split
        from dr_audit.audit.analyses.splits.save import require_writable, save_split

        catalog, path = self.catalog, Path(output)
        terms = self._options({"claim": claim, "group": group, "hold_out": hold_out}, self.settings())
        options = PlanOptions(
            eval_fraction,
            path,
            Path(keep) if keep else None,
            fresh,
            new_to,
            exclude,
            include_failures or None,
        )
        require_writable(catalog, path)
        return save_split(catalog, plan_split(catalog, terms, options, self.progress), path)

    @refusing()
    def diff(
        self, other: Place | AuditedDataset, *, quick: bool = False, frames: Place | None = None
    ) -> Diff:
        """Compare this dataset with another, with a contract file, or with a policy's `config.json`.

        `frames` names a picture file in which to save the episodes that differ, side by side.
        """
        from dr_audit.audit.analyses.diff import diff

        theirs = other.catalog if isinstance(other, AuditedDataset) else Path(other)
        return diff(self.catalog, theirs, quick, Path(frames) if frames else None, self.progress)

    @refusing()
    def contract(self) -> Contract:
        """What the dataset gives a policy: its rate, its cameras, and the meaning of each number."""
        from dr_audit.audit.analyses.diff.interface import latest_contract

        return latest_contract(self.catalog)[0]

    @refusing()
    def replay(
        self,
        attempt: int,
        *,
        set: Mapping[str, float | str] | None = None,
        explain: bool = False,
        max_trials: int | None = None,
        tolerance: float | None = None,
        output: Place | None = None,
    ) -> ReplayReport:
        """Rerun an attempt in its simulator, as recorded or with the draws of `set` replaced."""
        from dr_audit.audit.analyses.replay import replaying

        folder = Path(output) if output else None
        with replaying(self.catalog, attempt, set or {}, explain, max_trials, tolerance, folder) as replayed:
            return replayed.report

    def import_(
        self,
        sources: Place | Iterable[Place] = (),
        *,
        kind: str | None = None,
        map: Mapping[str, str] | None = None,
        declare: Place | None = None,
        dry_run: bool = False,
    ) -> ImportReport:
        """Write provenance from what another pipeline wrote down, or from the dataset's columns or pixels.

        `kind` is `--as`. `map` gives a table's column for each of some roles, such as `{"seed": "rng"}`.
        """
        name = self.name if self._downloads else self.root
        return import_(
            name, sources, kind=kind, map=map, declare=declare, dry_run=dry_run, progress=self.progress
        )

    @refusing()
    def relink(self, originals: Place | Iterable[Place] = (), *, dry_run: bool = False) -> RelinkReport:
        """Restore provenance after a LeRobot edit, from the datasets that this one was made from."""
        from dr_audit.audit.analyses.relink import relink

        return relink(self.root, several(originals), self.progress, dry_run=dry_run)

    @refusing()
    def edit(self, command: Sequence[str], *, say: Callable[[str], None] = lambda line: None) -> EditReport:
        """Run a program that edits the dataset in place, and keep the provenance, clips and labels.

        `say` is told where the copy of the dataset is kept meanwhile. The program's output goes to stderr.
        """
        from dr_audit.audit.analyses.relink.edit import edit_dataset

        return edit_dataset(self.root, command, self.progress, say)

    @refusing()
    def repair(
        self, *, dry_run: bool = False, announce: Callable[[RepairReport], None] = lambda plan: None
    ) -> RepairReport:
        """Make the dataset load again after a crash. `announce` is given the plan first."""
        from dr_audit.audit.analyses.repair import repair

        return repair(self.root, dry_run=dry_run, announce=announce)
