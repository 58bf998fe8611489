"""A dataset at a glance."""

from dr_audit.audit.analyses.splits import Split, group_sides
from dr_audit.audit.catalog import Catalog
from dr_audit.audit.catalog.contracts import declared_contracts
from dr_audit.audit.foundation.document import Document
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.index_lists import format_runs
from dr_audit.audit.sources.dataset.locate import hub_commit
from dr_audit.schemas.base import Model


class CameraSummary(Model):
    key: str
    """Such as `observation.images.top`."""
    width: int | None
    """In pixels, as the dataset declares it."""
    height: int | None
    """In pixels, as the dataset declares it."""
    codec: str
    """The video codec, or else how the frames are stored, such as `images`."""
    is_depth: bool
    """It gives depth, and not colour."""


class FeatureSummary(Model):
    key: str
    """Such as `observation.state`."""
    dtype: str
    """The type of its values, such as `float32`."""
    shape: list[int]
    """The shape of its value in one frame."""
    segments: list[str]
    """By the latest contract, if it declares the feature."""


class RunSummary(Model):
    run_id: str
    """The run's id."""
    collector: str
    """The program that made its attempts."""
    collector_version: str | None
    """That program's version, if it was recorded."""
    status: str
    """`recording`, `complete`, `incomplete` or `crashed`."""


class ParameterSummary(Model):
    name: str
    """The parameter's name."""
    unit: str | None
    """Its unit, if it declares one."""
    requested: str
    """The distributions that it was meant to follow, in words."""
    low: float | None
    """Where the requested range starts, over all runs and stages. Null if it has no bounds."""
    high: float | None
    """Where that range ends. Null if it has no bounds."""
    has_draws: bool
    """Its draws were recorded, and not only declared."""
    drawn_low: float | None
    """The least finite number that was drawn. Null if there is none."""
    drawn_high: float | None
    """The greatest finite number that was drawn. Null if there is none."""


class SplitSummary(Model):
    source: str
    """Where the split came from: a file, or the options that named it."""
    claim: str | None
    """Null with rollout seeds alone, which leave no eval episode to test a claim on."""
    judged_as: str
    """All that is tested, in words."""
    group: str
    """The kind of group, or the column, by which episodes are grouped."""
    eval_seeds: str | None
    """The seeds that rollouts will use, as text, if they were named."""
    sides: dict[str, list[int]]
    """The episodes of each side, by its name."""
    shared_groups: list[str] | None
    """Null if there are no groups to compare."""
    groups_inferred: bool
    """If so, that the sides share none proves nothing."""


class Summary(Document):
    """What `show` gives for a whole dataset."""

    root: str
    """The dataset's folder."""
    repo_id: str | None
    """Its LeRobot repo id, if that is known."""
    commit: str | None
    """Of a download from the Hub."""
    fingerprint: str | None
    """Of the whole content. Null where it was not asked for, since it reads every file."""
    storage: str
    """The storage format, such as `LeRobot v3.0`."""
    lerobot_version: str
    """The `codebase_version` of `meta/info.json`, or `none` for another format."""
    robot_type: str | None
    """The robot that the dataset names, if any."""
    fps: float | None
    """Null if the storage format has none."""
    episodes: int
    """How many episodes it has."""
    frames: int
    """How many frames they have in all."""
    tasks: list[str]
    """The text of each task, in the order of their first episodes."""
    cameras: list[CameraSummary]
    """Its colour and depth cameras."""
    features: list[FeatureSummary]
    """Its columns other than cameras."""
    runs: list[RunSummary]
    """The runs of its provenance. There are none without provenance."""
    attempts: int
    """How many attempts they made."""
    outcomes: dict[str, int]
    """How many attempts ended in each way."""
    kept: int
    """Attempts matched to an episode."""
    success_rate: float | None
    """The yield: successes among finished attempts."""
    appearance_groups: int
    """How many appearance groups the attempts are in."""
    inferred_groups: list[str]
    """The kinds of group that were inferred from frames, and not recorded."""
    parameters: list[ParameterSummary]
    """What was randomized."""
    split: SplitSummary | None
    """The split that applies, if there is one."""
    findings: list[Finding]
    """What could not be read."""


def summarize(catalog: Catalog, split: Split | None = None, fingerprint: str | None = None) -> Summary:
    dataset, runs = catalog.dataset, catalog.provenance.runs
    counted = catalog.rows("SELECT outcome, count(*) AS n FROM attempts GROUP BY ALL ORDER BY outcome DESC")
    outcomes = {row["outcome"]: row["n"] for row in counted}
    finished = sum(outcomes.values()) - outcomes.get("running", 0) - outcomes.get("unknown", 0)
    camera_keys = {camera.key for camera in dataset.cameras}
    segments = {
        key: [segment.name for segment in vector.segments]
        for contract in declared_contracts(catalog)
        for key, vector in contract.features.items()
    }
    return Summary(
        root=str(dataset.root),
        repo_id=catalog.repo_id,
        commit=hub_commit(dataset.root),
        fingerprint=fingerprint,
        storage=dataset.format_name,
        lerobot_version=dataset.info.codebase_version,
        robot_type=str(dataset.info.robot_type) if dataset.info.robot_type else None,
        fps=dataset.info.stored_fps,
        episodes=len(dataset.episodes),
        frames=dataset.frame_count,
        tasks=catalog.column(
            "SELECT task FROM episodes WHERE task IS NOT NULL GROUP BY task ORDER BY min(episode_index)"
        ),
        cameras=[
            CameraSummary(
                key=c.key,
                width=c.size and c.size[0],
                height=c.size and c.size[1],
                codec=c.codec,
                is_depth=c.is_depth,
            )
            for c in dataset.cameras
        ],
        features=[
            FeatureSummary(key=key, dtype=feature.dtype, shape=feature.shape, segments=segments.get(key, []))
            for key, feature in dataset.info.features.items()
            if key not in camera_keys
        ],
        runs=[RunSummary(**run.model_dump(include=set(RunSummary.model_fields))) for run in runs],
        attempts=sum(outcomes.values()),
        outcomes=outcomes,
        kept=catalog.value("SELECT count(episode_index) FROM attempts"),
        success_rate=outcomes.get("success", 0) / finished if finished else None,
        appearance_groups=catalog.value("SELECT count(DISTINCT appearance) FROM attempts"),
        inferred_groups=sorted(catalog.inferred_groups),
        parameters=_parameters(catalog),
        split=summarize_split(catalog, split),
        findings=catalog.reading_findings(),
    )


def summarize_split(catalog: Catalog, split: Split | None) -> SplitSummary | None:
    if split is None:
        return None
    groups = group_sides(catalog, split)
    compared = {side for group in groups for side in group.episodes} == set(split.sides) and split.eval_sides
    return SplitSummary(
        source=split.source,
        claim=split.claim if split.eval_sides else None,
        judged_as=" and ".join(
            [
                split.claim,
                *[f"held-out by {split.group}"]
                * (split.by_group and (split.claim, split.hold_out) != ("held-out", None)),
            ]
        ),
        eval_seeds=format_runs(split.eval_seeds) or None,
        group=split.group,
        sides={name: sorted(episodes) for name, episodes in split.sides.items()},
        shared_groups=[group.key.label for group in groups if group.is_shared] if compared else None,
        groups_inferred=split.group.removeprefix("groups.") in catalog.inferred_groups,
    )


def _parameters(catalog: Catalog) -> list[ParameterSummary]:
    rows = catalog.rows(
        "SELECT parameter, min(value), max(value) FROM draws WHERE isfinite(value) GROUP BY ALL"
    )
    drawn = {name: (low, high) for name, low, high in map(dict.values, rows)}
    drawn |= {each.name: catalog.extremes(each) for each in catalog.parameters if each.statistic}
    return [
        ParameterSummary(
            name=parameter.name,
            unit=parameter.unit,
            requested=parameter.requested,
            low=parameter.bounds and parameter.bounds[0],
            high=parameter.bounds and parameter.bounds[1],
            has_draws=parameter.has_draws,
            drawn_low=drawn.get(parameter.name, (None, None))[0],
            drawn_high=drawn.get(parameter.name, (None, None))[1],
        )
        for parameter in catalog.parameters
    ]
