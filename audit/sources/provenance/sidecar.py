"""The course's sidecar, translated into the provenance records."""

import hashlib
import json
import re
import reprlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import FiniteFloat, TypeAdapter, ValidationError

from dr_audit.audit.foundation import limits
from dr_audit.audit.foundation.errors import AuditError, UnreadableError
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.foundation.jsonfile import read_json
from dr_audit.audit.foundation.text import named
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.audit.sources.provenance.sidecar_format import (
    SIDECAR_PATH,
    Requested,
    RequestedAppearance,
    RequestedRuntime,
    SidecarAttempt,
    Summary,
    salvage,
)
from dr_audit.audit.sources.provenance.source import ProvenanceSource
from dr_audit.schemas import Attempt, Choice, Constant, Draw, Group, Jitter, Parameter, Run, Schedule, Uniform
from dr_audit.schemas.arrow import arrow_schema, to_table
from dr_audit.schemas.store import RunRecords, run_entries

COLLECTOR = "robo-genesis-101"
RUN_ID_PREFIX = "sidecar-"

_NUMBER = TypeAdapter(FiniteFloat)

Draws = dict[str, float | str]


class Sidecar(ProvenanceSource):
    place = SIDECAR_PATH

    def read(self, dataset: Dataset) -> list[RunRecords | Finding]:
        records, findings = read_sidecar(dataset.root)
        return [records, *findings]

    def run_ids(self, dataset: Dataset) -> list[str]:
        return [run_id] if (run_id := sidecar_run_id(dataset.root)) else []


def read_sidecar(root: Path) -> tuple[RunRecords, list[Finding]]:
    """Raises UnreadableError for a corrupt file, and AuditError for an unknown version."""
    document = read_json(root / SIDECAR_PATH)
    if "schema_version" not in document or not isinstance(document.get("attempts"), list):
        raise UnreadableError("it has no schema_version or no list of attempts")
    if document["schema_version"] not in (1, "1"):
        raise AuditError(
            f"{root / SIDECAR_PATH} has schema_version {document['schema_version']}; dr-audit reads version 1"
        )
    requested, bad_request = salvage(Requested, document.get("requested") or {})
    summary, bad_summary = salvage(Summary, document.get("summary") or {})
    run = _run(_run_id(root, document), document, requested, summary)

    attempts: list[Attempt] = []
    draws: dict[int, Draws] = {}
    complaints: dict[int, dict[str, str]] = {}
    for raw in document["attempts"]:
        entry, wrong = salvage(SidecarAttempt, raw)
        index = _unique_index(entry, attempts[-1].attempt_index + 1 if attempts else 0, draws, wrong)
        attempts.append(_attempt(run, index, entry, requested))
        draws[index] = _draws(entry, wrong)
        if wrong := (_gaps(entry, requested) if isinstance(raw, dict) else {}) | wrong:
            complaints[index] = wrong

    names = dict.fromkeys(name for drawn in draws.values() for name in drawn)
    names |= dict.fromkeys(_promised(requested, names))
    if len(names) > limits.SIDECAR_PARAMETERS:
        raise UnreadableError(f"it has more than the limit of {limits.SIDECAR_PARAMETERS:,} parameters")
    parameters = [_parameter(run, name, requested) for name in names] + list(_unrecorded(run, requested))
    header = [f"requested.{name} {what}" for name, what in bad_request.items()]
    header += [f"summary.{name} {what}" for name, what in bad_summary.items()]
    findings = [*_bad_values(header, complaints)] or [*_wrong_summary(summary, requested, attempts)]
    return RunRecords(run, parameters, to_table(Attempt, attempts), _draw_table(run, draws)), findings


def sidecar_run_id(root: Path) -> str | None:
    """None unless the dataset has a readable sidecar that `relink` has not superseded."""
    try:
        run_id = _run_id(root, read_json(root / SIDECAR_PATH))
    except UnreadableError:
        return None
    return None if run_id in run_entries(root) else run_id


def _run_id(root: Path, document: dict[str, Any]) -> str:
    # From the content alone, so that a copy is the same run however it was saved: 2 and 2.0 are one number.
    content = re.sub(r"\.0\b", "", json.dumps(document, sort_keys=True))
    run_id = RUN_ID_PREFIX + hashlib.sha256(content.encode()).hexdigest()[:8]
    # Once `relink` has stored a sidecar's run, an edit of the file must not make a second run of it.
    stored = [name for name in run_entries(root) if name.startswith(RUN_ID_PREFIX)]
    return run_id if run_id in stored else min(stored, default=run_id)


def _run(run_id: str, document: dict[str, Any], requested: Requested, summary: Summary) -> Run:
    appearance, runtime = (
        requested.appearance or RequestedAppearance(),
        requested.runtime or RequestedRuntime(),
    )
    version = document.get("implementation_version")
    return Run(
        run_id=run_id,
        status="incomplete" if summary.complete is False else "complete",
        collector=COLLECTOR,
        collector_version=None if version is None else str(version),
        repo_id=requested.repo_id,
        settings=document["requested"] if isinstance(document.get("requested"), dict) else {},
        schedule=Schedule(
            seed=runtime.base_seed,
            appearance_seed=appearance.base_seed if appearance.enabled else None,
            rebuild_every=(appearance.rebuild_every or None) if appearance.enabled else None,
        ),
        target_episodes=requested.successful_episodes,
        max_attempts=requested.max_attempts,
    )


def _unique_index(
    entry: SidecarAttempt, expected: int, taken: dict[int, Draws], wrong: dict[str, str]
) -> int:
    index = entry.attempt_index
    if index in taken:
        wrong["attempt_index"] = f"is {index}, which an earlier attempt has"
    if index is None or index in taken:
        return max(taken) + 1 if expected in taken else expected
    return index


def _attempt(run: Run, index: int, entry: SidecarAttempt, requested: Requested) -> Attempt:
    committed = entry.committed_episode_index is not None or bool(entry.committed)
    succeeded = committed if entry.success is None else entry.success
    grouped = entry.appearance_seed is not None or (
        entry.appearance_domain_index is not None and requested.appearance and requested.appearance.enabled
    )
    return Attempt(
        run_id=run.run_id,
        attempt_index=index,
        seed=entry.runtime_seed,
        groups=[Group(index=entry.appearance_domain_index, seed=entry.appearance_seed)] if grouped else [],
        task=entry.pick_object,
        outcome="success" if succeeded else "failure",
        frame_count=entry.frame_count,
        episode_index=entry.committed_episode_index,
        episode_status="saved" if committed else "never_saved",
        clip_note=None if committed else "the course's recorder keeps no frames of failed attempts",
    )


def _gaps(entry: SidecarAttempt, requested: Requested) -> dict[str, str]:
    """Values that the format requires of this attempt and that it lacks, or that contradict each other."""
    required = ["attempt_index", "runtime_seed", "success", "committed"]
    if entry.committed:
        required += ["committed_episode_index", "frame_count"]
    if requested.appearance and requested.appearance.enabled:
        required += ["appearance_domain_index", "appearance_seed"]
    gaps = {name: "is missing" for name in required if getattr(entry, name) is None}
    if entry.committed is False and entry.committed_episode_index is not None:
        gaps["committed"] = f"is false, but the attempt names episode {entry.committed_episode_index}"
    return gaps


def _draws(entry: SidecarAttempt, wrong: dict[str, str]) -> Draws:
    draws: Draws = {"pick_object": entry.pick_object} if entry.pick_object else {}
    for name, value in _leaves("", entry.actual or {}):
        try:
            draws[name] = _NUMBER.validate_python(None if isinstance(value, bool) else value)
        except ValidationError:
            wrong[name] = f"is {reprlib.repr(value)}, not a finite number"
    return draws


def _leaves(name: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, list):
        value = dict(zip("xyz", value, strict=True) if len(value) == 3 else enumerate(value))
    if isinstance(value, dict):
        for key, child in sorted(value.items()):
            yield from _leaves(f"{name}.{key}" if name else key or "unnamed", child)
    elif value is not None:
        yield name, value


def _draw_table(run: Run, draws: dict[int, Draws]) -> pa.Table:
    rows = [
        {
            "run_id": run.run_id,
            "attempt_index": index,
            "parameter": name,
            "label" if isinstance(value, str) else "value": value,
        }
        for index, drawn in draws.items()
        for name, value in drawn.items()
    ]
    return pa.Table.from_pylist(rows, schema=arrow_schema(Draw))


def _promised(requested: Requested, drawn: Collection[str]) -> Iterator[str]:
    """What the settings ask to be drawn, so that it is missed even if no attempt has it."""
    runtime = requested.runtime
    if not runtime or not runtime.enabled:
        return
    asked = {
        "friction_ratio": runtime.friction_ratio_range,
        "mass_ratios": runtime.mass_ratio_range,
        "world_camera_pose.pos": runtime.cam_pos_jitter,
        "world_camera_pose.lookat": runtime.cam_lookat_jitter,
    }
    for whole, setting in asked.items():
        if setting and not any(name == whole or name.startswith(f"{whole}.") for name in drawn):
            yield whole


def _parameter(run: Run, name: str, requested: Requested) -> Parameter:
    runtime = requested.runtime if requested.runtime and requested.runtime.enabled else RequestedRuntime()
    declared: dict[str, Any] = {"category": "physics"}
    if name == "pick_object":
        options = list(dict.fromkeys(requested.pick_objects or []))
        declared = {"category": "task", "distribution": Choice(options=options) if options else None}
    elif name == "friction_ratio" or name.startswith("mass_ratios"):
        span = runtime.friction_ratio_range if name == "friction_ratio" else runtime.mass_ratio_range
        distribution = span and (
            Constant(value=span[0]) if span[0] == span[1] else Uniform(low=span[0], high=span[1])
        )
        declared |= {"operation": "scale", "nominal": 1.0, "distribution": distribution}
    elif name.startswith("world_camera_pose."):
        width = runtime.cam_pos_jitter if ".pos" in name else runtime.cam_lookat_jitter
        declared = {
            "category": "sensor",
            "unit": "m",
            "distribution": None if width is None else Jitter(half_width=width),
        }
    return Parameter(run_id=run.run_id, name=name, **declared)


def _unrecorded(run: Run, requested: Requested) -> Iterator[Parameter]:
    """The sidecar declares the appearance settings, but holds no draws of them."""
    appearance = requested.appearance
    if not appearance or not appearance.enabled:
        return
    shared: dict[str, Any] = {"run_id": run.run_id, "category": "appearance", "when": "build"}
    if appearance.table_color_jitter:
        yield Parameter(
            name="table_color", distribution=Jitter(half_width=appearance.table_color_jitter), **shared
        )
    if appearance.randomize_object_color:
        yield Parameter(name="object_color", **shared)
    if appearance.fov_jitter_deg:
        yield Parameter(
            name="fov", unit="deg", distribution=Jitter(half_width=appearance.fov_jitter_deg), **shared
        )


def _bad_values(header: list[str], complaints: dict[int, dict[str, str]]) -> Iterator[Finding]:
    lines = header + [
        f"attempt {i}: {name} {what}" for i, wrong in complaints.items() for name, what in wrong.items()
    ]
    if lines:
        several = f"{len(lines):,} bad values" + (
            f", in {named('attempt', complaints)}" if complaints else ""
        )
        yield Finding(
            rule="provenance-bad-value",
            message=f"the sidecar has {several}" if lines[1:] else f"the sidecar has a bad value: {lines[0]}",
            attempts=list(complaints),
            files=[SIDECAR_PATH],
            evidence=lines[:8] if lines[1:] else [],
            remedy="Restore the sidecar that the recording wrote. Until then, these values count as unknown.",
        )


def _wrong_summary(summary: Summary, requested: Requested, attempts: list[Attempt]) -> Iterator[Finding]:
    kinds = [(attempt.outcome, attempt.episode_status) for attempt in attempts]
    successes = sum(outcome == "success" for outcome, _ in kinds)
    listed = {
        "attempts": len(attempts),
        "successful_attempts": successes,
        "failed_attempts": len(attempts) - successes,
        "committed_successful_episodes": kinds.count(("success", "saved")),
        "committed_debug_failures": kinds.count(("failure", "saved")),
    }
    wrong = [
        f"{name}: the summary says {getattr(summary, name)}, the list has {found}"
        for name, found in listed.items()
        if getattr(summary, name) not in (None, found)
    ]
    kept, target = listed["committed_successful_episodes"], requested.successful_episodes or 0
    if summary.complete and kept < target:
        wrong.append(f"complete: the summary says true, the list has {kept} of {target} successful episodes")
    if wrong:
        yield Finding(
            rule="provenance-summary",
            message="the sidecar's summary does not match its list of attempts",
            files=[SIDECAR_PATH],
            evidence=wrong,
            remedy="Restore the sidecar that the recording wrote.",
        )
