"""The collection loop: draw, reset, follow a scripted expert, and hand each attempt to the recorder."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from dr_audit.recorder import Choice, Group, Param, Stage, Uniform

from .families import Family

STATE, ACTION, IMAGES, DEPTH = "observation.state", "action", "observation.images.", "observation.depth"
PALETTE = {"oak": (0.7, 0.5, 0.3), "slate": (0.3, 0.35, 0.45), "mint": (0.5, 0.8, 0.6)}
NOMINAL = {"table": (0.6, 0.5, 0.4), "object": (0.85, 0.2, 0.15), "light": 0.6, "fov": 1, "target": "cube"}
LIGHT_LOADS = Uniform(low=0.5, high=0.8)
_FUMBLES = 0.1


@dataclass
class Take:
    """One attempt. A fault makes what is recorded, applied and stored differ."""

    family: Family
    episode: int
    """The index that it gets if it is kept."""
    seed: int
    group: Group | None
    stage: str | None
    draws: dict
    earlier: list
    """The kept takes of the dataset, which grows."""
    applied: dict = field(default_factory=dict)
    """Values that the simulator gets in place of the draws."""
    expert_seed: int = 0
    named: str | None = None
    """The object that the task names, if not the target."""
    fumbles: bool = False
    kept_anyway: bool = False
    retries: bool = False
    """A failed rollout comes first, and its frames stay in the buffer."""
    idle_seconds: float = 0
    read_back: dict = field(default_factory=dict)
    success: bool = False
    rows: dict = field(default_factory=dict)
    """An array for each feature, with a row for each step."""
    after: dict = field(default_factory=dict)
    """The observations that followed each action."""
    stored: dict = field(default_factory=dict)
    """Pictures that the writer stores in place of those that the recorder saw."""

    @property
    def cameras(self):
        return [key for key in self.rows if key.startswith(IMAGES)]

    @property
    def task(self):
        return f"{self.family.job} the {self.named or self.draws.get('target', 'cube')}"

    @property
    def kept(self):
        return self.success or self.kept_anyway


def ranges(family):
    """For each parameter: its category, its distribution, and the names of its parts."""
    colour = Uniform(low=0.2, high=0.9)
    looks = {
        "table": ("appearance", colour, "rgb"),
        "light": ("appearance", Uniform(low=0.4, high=0.8), None),
    }
    if family.looks == "list":
        looks = {"table": ("appearance", Choice(options=list(PALETTE)), None)}
    if family.looks == "subtle":
        looks = {
            "object": ("appearance", colour, "rgb"),
            "fov": ("sensor", Uniform(low=0.95, high=1.05), None),
        }
    rest = {
        "friction": ("physics", Uniform(low=0.5, high=1.1), None),
        "mass": ("physics", Uniform(low=0.5, high=family.heaviest), None),
        "start": ("task", Uniform(low=-0.05, high=0.05), "xy"),
    }
    if len(family.targets) > 1:
        rest["target"] = ("task", Choice(options=list(family.targets)), None)
    return looks, rest


def parameters(family, episodes):
    looks, rest = ranges(family)
    for name, (category, distribution, parts) in (looks | rest).items():
        options = {"when": "build" if name in looks and family.grouped else "reset", "elements": parts}
        if name == "mass":
            options |= {"operation": "scale", "nominal": 0.05, "unit": "kg"}
        if name == "mass" and family.curriculum:
            easy = Stage(name="easy", start_step=0, distribution=LIGHT_LOADS)
            hard = Stage(name="hard", start_step=episodes // 2, distribution=distribution)
            options, distribution = options | {"stages": [easy, hard]}, None
        yield Param(name, category, distribution, **options)


def draw(declared, rng):
    def one(distribution, parts):
        if isinstance(distribution, Choice):
            return str(rng.choice(distribution.options))
        return rng.uniform(distribution.low, distribution.high, parts and len(parts))

    return {name: one(distribution, parts) for name, (_, distribution, parts) in declared.items()}


@lru_cache(maxsize=32)
def scene_of(family, size):
    if family.robot == "pusht":
        from .pusht import PushTScene

        return PushTScene(family, size)
    from .scenes import TableScene

    return TableScene(family, size)


def simulate(family, size, episodes, group_size, first_seed, before_reset):
    """Attempts, until `episodes` are kept. `before_reset` may change each before it runs."""
    takes, kept = [], []
    looks, rest = ranges(family)
    while len(kept) < episodes:
        if len(takes) > 5 * episodes + 20:
            raise RuntimeError(f"the expert of {family.name} hardly ever succeeds")
        seed, index, group, stage = first_seed + len(takes), len(kept) // group_size, None, None
        if family.grouped:
            group = Group(name="appearance", index=index, seed=first_seed + index)
        if family.curriculum:
            stage = "easy" if len(kept) < episodes // 2 else "hard"
        rng = np.random.default_rng([seed, 0])
        draws = draw(rest | ({"mass": ("physics", LIGHT_LOADS, None)} if stage == "easy" else {}), rng)
        draws |= draw(looks, np.random.default_rng([group.seed if group else seed, 1]))
        take = Take(family, len(kept), seed, group, stage, draws, kept, expert_seed=seed)
        take.fumbles = rng.random() < _FUMBLES
        before_reset(take)
        _roll_out(scene_of(family, size), family, take)
        if take.retries:
            failed = replace(take, fumbles=True, expert_seed=seed + 1)
            _roll_out(scene_of(family, size), family, failed)
            take.rows = {key: np.concatenate([failed.rows[key], rows]) for key, rows in take.rows.items()}
        takes.append(take)
        if take.kept:
            kept.append(take)
    return takes


def _roll_out(scene, family, take):
    values = NOMINAL | take.draws | take.applied
    if isinstance(values["table"], str):
        values["table"] = PALETTE[values["table"]]
    take.read_back = scene.reset(values)
    if not family.reads_friction:
        del take.read_back["friction"]
    rng = np.random.default_rng([take.expert_seed, 2])
    path = _path(np.array(scene.waypoints(take.fumbles), float), family, take.idle_seconds, rng)
    targets = np.array([scene.joint_targets(point) for point in path])

    def observe():
        depth = {DEPTH: scene.millimetres(family.cameras[-1])} if family.depth else {}
        return (
            {STATE: scene.state()} | {IMAGES + name: scene.picture(name) for name in family.cameras} | depth
        )

    steps = [observe()]
    for target in targets:
        scene.step(target)
        steps.append(observe())
    seen = {key: np.array([step[key] for step in steps]) for key in steps[0]}
    for key in (IMAGES + name for name in family.cameras if family.grain):
        noise = rng.integers(-family.grain, family.grain + 1, seen[key].shape, np.int16)
        seen[key] = (seen[key] + noise).clip(0, 255).astype(np.uint8)
    actions = _actions(targets, seen[STATE][:-1], family, "gripper" in scene.joints)
    seen[STATE] = seen[STATE].astype(np.float32)
    take.rows = {key: rows[:-1] for key, rows in seen.items()} | {ACTION: actions.astype(np.float32)}
    take.after = {key: rows[1:] for key, rows in seen.items()}
    take.success = scene.succeeded()


def _path(waypoints, family, idle_seconds, rng):
    """A point for each step, still at the start and at the end."""

    def hold(point, seconds):
        return np.tile(point, (round(seconds * family.fps), 1))

    parts = [hold(waypoints[0], idle_seconds + rng.uniform(0, 0.3))]
    for start, end in pairwise(waypoints):
        seconds = rng.uniform(0.3, 1.2) if family.pace == "uneven" else rng.uniform(0.5, 0.7)
        time = np.linspace(0, 1, round(seconds * family.fps) + 1)[1:, None]
        parts.append(start + (end - start) * (time if family.pace == "uneven" else (3 - 2 * time) * time**2))
        if family.pace == "shaky":
            parts[-1][:, :2] += rng.normal(0, 0.002, (len(time), 2))
        if family.pace == "pauses" and rng.random() < 0.4:
            parts.append(hold(end, rng.uniform(0.3, 1)))
    return np.concatenate([*parts, hold(waypoints[-1], 0.3)])


def _actions(targets, states, family, grips):
    if family.actions == "position":
        return targets
    if family.actions == "delta":
        actions = targets - states
    else:
        actions = np.diff(targets, axis=0, prepend=states[:1]) * family.fps
    if grips:
        actions[:, -1] = targets[:, -1] > 0
    return actions


def features(family, size):
    joints = scene_of(family, size).joints
    commands = [f"{joint}.vel" for joint in joints] if family.actions == "velocity" else joints
    picture = {"dtype": "video", "shape": (*size, 3), "names": ["height", "width", "channels"]}
    cameras = {IMAGES + name: dict(picture) for name in family.cameras}
    if family.depth:
        details = {"is_depth_map": True, "depth_unit": "mm"}
        cameras[DEPTH] = picture | {"dtype": "image", "shape": (*size, 1), "info": details}
    return cameras | {
        key: {"dtype": "float32", "shape": (len(names),), "names": names}
        for key, names in ((STATE, joints), (ACTION, commands))
    }


def record(recorder, family, takes):
    """One run of a RecordedDataset."""
    built, group = ranges(family)[0] if family.grouped else {}, None
    with recorder:
        for take in takes:
            if take.group != group:
                recorder.build({name: take.draws[name] for name in built}, group=(group := take.group))
            attempt = recorder.attempt(
                take.seed,
                {name: value for name, value in take.draws.items() if name not in built},
                read_back=take.read_back,
                task=take.task,
                stage=take.stage,
                step=take.episode if take.stage else None,
            )
            for row in zip(*take.rows.values(), strict=True):
                recorder.add_frame(dict(zip(take.rows, row, strict=True)))
            attempt.update(metrics={"success": float(take.success)})
            if take.kept:
                recorder.save_episode(**({"stored": take.stored} if take.stored else {}))
            else:
                attempt.fail("missed" if take.fumbles else "slipped")
                recorder.clear_episode_buffer()
