"""Provenance of any size from arrays, healthy samplers of every kind, and the course's sidecar."""

import json

import numpy as np
import pyarrow as pa

from dr_audit.schemas import (
    Attempt,
    Bucket,
    Choice,
    Constant,
    Draw,
    Jitter,
    LogUniform,
    Mixture,
    Normal,
    Parameter,
    Run,
    Stage,
    Uniform,
)
from dr_audit.schemas.arrow import arrow_schema, conform
from dr_audit.schemas.store import PROVENANCE_DIR, RunRecords, write_run
from support import DATA, EPISODES, INFO, SIDECAR, edit_json, edit_rows
from support.synthetic import trajectories, write_dataset

RATIO = Uniform(low=0.7, high=1.3)
COMMAND = Mixture(
    buckets=[
        Bucket(name="stand", weight=0.2, distribution=Constant(value=0)),
        Bucket(name="walk", weight=0.8, distribution=Uniform(low=-1, high=1)),
    ]
)
WIDENING = [
    Stage(name="slow", start_step=0, distribution=Uniform(low=-1, high=1)),
    Stage(name="fast", start_step=1000, distribution=Uniform(low=-2, high=2)),
]

_DRAW_FIELDS = ("value", "label", "bucket", "read_back", "frame", "attempt_index")


def drawn(value=None, distribution=RATIO, **fields):
    """A parameter for `write_draws`: the fields of its declaration and of its draws, mixed."""
    return {"value": value, "distribution": distribution} | fields


def write_draws(root, parameters, size=None, *, run_id="run", run=None, **columns):
    """Write one run. `columns` are the attempts' fields; by default they succeed, with seeds from 100."""
    first = next(iter(parameters.values()), {})
    size = size or len(first["label"] if first["value"] is None else first["value"])
    defaults = {"run_id": run_id, "attempt_index": np.arange(size), "outcome": "success"}
    attempts = _table(
        Attempt, size, defaults | {"seed": 100 + np.arange(size), "groups": [[]] * size} | columns
    )
    declared, draws = [], [arrow_schema(Draw).empty_table()]
    for name, fields in parameters.items():
        own = {key: fields[key] for key in _DRAW_FIELDS if fields.get(key) is not None}
        rest = {key: value for key, value in fields.items() if key not in _DRAW_FIELDS}
        if rest.pop("declared", True):
            declared.append(Parameter(**{"run_id": run_id, "name": name, "category": "physics"} | rest))
        if own:
            own = {"run_id": run_id, "attempt_index": attempts["attempt_index"], "parameter": name} | own
            draws.append(_table(Draw, len(own["attempt_index"]), own))
    record = Run(**{"run_id": run_id, "collector": "synthetic", "status": "complete"} | (run or {}))
    write_run(root / PROVENANCE_DIR / run_id, RunRecords(record, declared, attempts, pa.concat_tables(draws)))
    return root


def looks(indices, base_seed=500):
    """The `groups` column for these appearance groups."""
    return [[{"name": "appearance", "index": k, "seed": base_seed + k}] for k in map(int, indices)]


def _table(model, size, columns):
    schema = arrow_schema(model)
    arrays = {
        name: pa.repeat(pa.scalar(values, schema.field(name).type), size)
        if isinstance(values, str | int | None)
        else pa.array(values, schema.field(name).type)
        for name, values in columns.items()
    }
    return conform(model, pa.table(arrays))


def healthy_runs(rng, size):
    """By name: the arguments of `write_draws` for each kind of sampler that must raise no alarm."""

    def ratio(count=size):
        return rng.uniform(0.7, 1.3, count)

    def plain():
        return {f"ratio_{i}": drawn(ratio()) for i in range(10)}, {}

    def shapes():
        standing = rng.random(size) < 0.2
        command = np.where(standing, 0, rng.uniform(-1, 1, size))
        return {
            "gain": drawn(np.exp(rng.uniform(-2, 2, size)), LogUniform(low=np.exp(-2), high=np.exp(2))),
            "bias": drawn(rng.normal(1, 2, size), Normal(mean=1, std=2)),
            "camera.x": drawn(rng.uniform(0.49, 0.51, size), Jitter(half_width=0.01)),
            "camera.y": drawn(np.full(size, 0.3), Jitter(half_width=0)),
            "fruit": drawn(
                None,
                Choice(options=["a", "b", "c"], weights=[8, 1, 1]),
                label=rng.choice([*"abc"], size, p=[0.8, 0.1, 0.1]),
            ),
            "delay": drawn(rng.integers(0, 3, size).astype(float), Choice(options=[0, 1, 2])),
            "command.x": drawn(command, COMMAND, bucket=np.where(standing, "stand", "walk")),
            "command.y": drawn(np.where(standing, 0, rng.uniform(-1, 1, size)), COMMAND),
            "unknown": drawn(rng.exponential(1, size), None),
        }, {}

    def repeating():
        bucket, group = rng.integers(0, 64, size), np.arange(size) // 2
        return {
            "static_friction": drawn(ratio(64)[bucket]),
            "dynamic_friction": drawn(ratio(64)[bucket]),
            "mass": drawn(np.linspace(0.7, 1.3, 16)[rng.integers(0, 16, size)]),
            "bias": drawn(rng.normal(0, 1, size).round(1), Normal(mean=0, std=1)),
            "table": drawn(ratio()[group], category="appearance", when="build"),
            "texture": drawn(
                None,
                Choice(options=["oak", "steel"]),
                label=rng.choice(["oak", "steel"], size)[group],
                category="appearance",
                when="build",
            ),
            "lens": drawn(np.full(size, ratio(1)[0]), category="sensor", when="build"),
        }, {"groups": looks(group)}

    def batched():
        envs = max(size // 16, 2)
        batch, env = np.divmod(np.arange(size), envs)
        return {
            "own": drawn(ratio()),
            "gravity": drawn(ratio()[batch]),
            "light": drawn(rng.integers(0, 2, size)[batch].astype(float), Choice(options=[0, 1])),
            "side": drawn(rng.integers(0, 2, size).astype(float), Choice(options=[0, 1])),
            "startup": drawn(ratio()[env], when="build"),
        }, {"env_index": env, "seed": batch, "seed_scope": "batch"}

    def curriculum():
        step = np.linspace(0, 1999, size).astype(int)
        level = np.arange(size) * 4 // size
        return {
            "speed": drawn(rng.uniform(-1, 1, size) * (1 + (step >= 1000)), None, stages=WIDENING),
            "friction": drawn(ratio()),
            "roughness": drawn((level + rng.random(size)) / 4, None),
        }, {"step": step, "level": level, "env_index": np.arange(size) % 2, "run": {"top_level": 3}}

    return {kind.__name__: kind for kind in (plain, shapes, repeating, batched, curriculum)}


def course_dataset(
    root, outcomes="+-++-+++", *, seed=1100, appearance=True, runtime=True, keep_failures=False, picks=1,
    jitter=0.01, optional=True, cameras=None,
):  # fmt: skip
    """A dataset as the course's recorder writes it. `outcomes` has a `+` or `-` for each attempt."""
    objects, attempts, tasks, kept = ["011_banana", "014_lemon", "018_plum"][:picks], [], [], 0
    for index, outcome in enumerate(outcomes):
        rng, success = np.random.default_rng(seed + index), outcome == "+"
        committed, pick, domain = success or keep_failures, str(rng.choice(objects)), kept // 2
        pose = {
            "pos": (np.array([1.15, -0.55, 0.8]) + rng.uniform(-jitter, jitter, 3)).tolist(),
            "lookat": (np.array([0.42, 0, 0.03]) + rng.uniform(-jitter, jitter, 3)).tolist(),
        }
        actual = {"friction_ratio": rng.uniform(0.7, 1.3), "world_camera_pose": pose}
        attempts.append(
            {
                "attempt_index": index,
                "runtime_seed": seed + index,
                "appearance_domain_index": domain if appearance else 0,
                "appearance_seed": seed + domain if appearance else None,
                "success": success,
                "committed": committed,
                "committed_episode_index": len(tasks) if committed else None,
                "frame_count": 12,
                "actual": actual | {"mass_ratios": {pick: rng.uniform(0.8, 1.2)}} if runtime else None,
            }
            | ({"pick_object": pick} if optional else {})
        )
        tasks += [("" if success else "FAILED: ") + "pick"] if committed else []
        kept += success
    write_dataset(root, trajectories(len(tasks), 12, seed=seed), cameras=cameras)
    retask(root, tasks)
    requested = {
        "successful_episodes": kept,
        "max_attempts": 2 * len(outcomes),
        "appearance": {"enabled": appearance, "base_seed": seed, "rebuild_every": 2},
        "runtime": {
            "enabled": runtime,
            "base_seed": seed,
            "cam_pos_jitter": jitter,
            "cam_lookat_jitter": jitter,
        }
        | {"friction_ratio_range": [0.7, 1.3], "mass_ratio_range": [0.8, 1.2]},
    }
    if optional:
        requested |= {"repo_id": "local/course", "pick_objects": objects}
        requested["appearance"] |= {
            "table_color_jitter": 0.15,
            "randomize_object_color": True,
            "fov_jitter_deg": 2,
        }
    summary = {
        "attempts": len(outcomes),
        "successful_attempts": kept,
        "failed_attempts": len(outcomes) - kept,
    }
    summary |= {"committed_successful_episodes": kept, "committed_debug_failures": len(tasks) - kept}
    document = {"schema_version": 1, "implementation_version": "1", "requested": requested}
    (root / SIDECAR).write_text(
        json.dumps(document | {"attempts": attempts, "summary": summary | {"complete": True}})
    )
    return root


def retask(root, tasks):
    """Give each episode of a synthetic dataset its own task."""
    names = list(dict.fromkeys(tasks))
    with edit_rows(root / EPISODES) as rows:
        for row in rows:
            row["tasks"] = [tasks[row["episode_index"]]]
    with edit_rows(root / DATA) as rows:
        for row in rows:
            row["task_index"] = names.index(tasks[row["episode_index"]])
    with edit_rows(root / "meta/tasks.parquet") as rows:
        rows[:] = [{"task_index": index, "task": name} for index, name in enumerate(names)]
    with edit_json(root / INFO) as info:
        info["total_tasks"] = len(names)
