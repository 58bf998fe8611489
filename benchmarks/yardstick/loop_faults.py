"""Faults of the collection loop, planted before the recorder sees the attempt."""

import numpy as np

from .collect import ACTION, LIGHT_LOADS, NOMINAL, PALETTE, STATE, scene_of
from .kinds import FEW, PART, WHOLE, kind, second_half

_SCENE = ("friction", "mass", "start", "target")
_COPIES = {"copies": True, "split": second_half}
_HALF_OR_ALL = ("half", "all")


def _mujoco(family):
    return family.robot != "pusht"


def _positions(family):
    return family.actions == "position"


def _hinged(family):
    return family.robot in ("arm", "scara")


def _grips(family):
    return family.robot not in ("pusht", "rover")


def _two_cameras(family):
    return len(family.cameras) > 1


def _two_targets(family):
    return len(family.targets) > 1


def _table_drawn(family):
    return family.looks != "subtle"


def _rng(take):
    return np.random.default_rng([take.seed, 3])


def _repeat(take, original, names):
    take.draws |= {name: original.draws[name] for name in names if name in original.draws}
    take.fumbles, take.expert_seed = False, original.expert_seed


def _drawn_again(take, original):
    """All that the attempt's seed decides."""
    _repeat(take, original, _SCENE if take.group else original.draws)


# Leakage. These get the episode that they repeat.


@kind("reset", PART, **_COPIES)
def seed_ranges_overlap(take, original):
    take.seed = original.seed
    _drawn_again(take, original)


@kind("reset", PART, **_COPIES)
def same_scene_other_seed(take, original):
    _drawn_again(take, original)
    take.expert_seed = take.seed


@kind("reset", PART, **_COPIES)
def trajectory_in_another_look(take, original):
    _repeat(take, original, _SCENE)


@kind("frames", PART, **_COPIES)
def episode_copied(take, original):
    take.rows = dict(original.rows)


@kind("frames", PART, copies=True)
def episode_copied_without_split(take, original):
    episode_copied(take, original)


@kind("frames", PART, **_COPIES)
def copy_with_noise(take, original):
    episode_copied(take, original)
    for key in (STATE, ACTION):
        rows = take.rows[key]
        take.rows[key] = rows + (_rng(take).normal(0, 0.005, rows.shape) * rows.std(0)).astype(np.float32)


@kind("frames", PART, **_COPIES)
def copy_darker(take, original):
    take.rows = original.rows | {key: original.rows[key] // 2 for key in take.cameras}


@kind("frames", PART, **_COPIES)
def copy_resampled(take, original):
    take.rows = {key: rows[::2] for key, rows in original.rows.items()}


@kind("frames", PART, **_COPIES)
def copy_of_tail(take, original):
    take.rows = {key: rows[len(rows) * 2 // 5 :] for key, rows in original.rows.items()}


# Randomization and design.


@kind("reset")
def mass_unapplied(take):
    take.applied["mass"] = 1


@kind("reset", needs=lambda family: family.reads_friction)
def friction_unapplied(take):
    take.applied["friction"] = 0.8


@kind("reset", WHOLE, needs=_mujoco, settings={"reads_friction": True}, episodes=24)
def friction_masked(take):
    take.applied["table_friction"] = 0.8


@kind("reset", WHOLE, needs=lambda family: family.job != "lift")
def draws_accumulate(take):
    before = take.earlier[-1].read_back["mass"] if take.episode % 4 else 1
    take.applied["mass"] = before * take.draws["mass"]


@kind("reset", WHOLE)
def every_reset_the_same(take):
    take.applied = {"friction": 0.8, "mass": 1, "start": (0.02, 0.01), "target": "cube"}
    take.fumbles, take.expert_seed = False, 0


@kind("reset", PART, copies=True, settings={"curriculum": False})
def same_seed_other_draws(take, original):
    take.seed = original.seed


@kind("reset", WHOLE, settings={"curriculum": True}, episodes=24)
def curriculum_edits_a_copy(take):
    take.draws["mass"] = _rng(take).uniform(LIGHT_LOADS.low, LIGHT_LOADS.high)


@kind("reset", WHOLE, needs=lambda family: family.job == "lift", settings={"heaviest": 10}, episodes=32)
def heavy_objects_never_kept(take):
    """The wider range is enough: heavy objects slip."""


@kind("reset", PART)
def failure_saved_as_success(take):
    take.fumbles = take.kept_anyway = True


@kind("reset", _HALF_OR_ALL, needs=_table_drawn, episodes=24)
def table_colour_unapplied(take):
    take.applied["table"] = NOMINAL["table"]


@kind("reset", WHOLE, needs=lambda family: family.looks in ("episode", "group"), episodes=24)
def light_unapplied(take):
    take.applied["light"] = NOMINAL["light"]


@kind("reset", WHOLE, needs=_table_drawn, episodes=24)
def no_appearance_applied(take):
    take.applied |= {name: NOMINAL[name] for name in ("table", "light")}


@kind("reset", WHOLE, episodes=24)
def few_distinct_starts(take):
    take.draws["start"] = [(-0.03, 0.02), (0.04, -0.01)][_rng(take).integers(2)]


@kind("reset", WHOLE, needs=_two_targets, settings={"looks": "list"}, episodes=24)
def task_told_by_background(take):
    take.draws["table"] = list(PALETTE)[take.draws["target"] == "can"]


@kind("reset", WHOLE, needs=_two_targets, split=second_half)
def eval_task_never_trained(take):
    take.draws["target"] = "can" if take.episode >= 8 else "cube"


@kind("reset", PART, needs=_two_targets, episodes=24)
def task_names_another_object(take):
    take.named = "can" if take.draws["target"] == "cube" else "cube"


@kind("reset", PART, healthy=True)
def long_idle_start(take):
    take.idle_seconds = 3


# Timing and conventions of the rows.


@kind("frames", needs=_positions)
def observation_after_action(take):
    take.rows |= take.after


@kind("frames", needs=_positions)
def action_copies_state(take):
    take.rows[ACTION] = take.rows[STATE]


def _convert(take, change):
    for key in (STATE, ACTION):
        take.rows[key] = change(take.rows[key].copy()).astype(np.float32)


def _degrees(take, rows):
    slides = np.isin(scene_of(take.family, take.family.size).joints, ("z", "gripper"))
    return np.where(slides, rows, np.degrees(rows))


@kind("frames", PART, needs=_hinged)
def cohort_in_degrees(take):
    _convert(take, lambda rows: _degrees(take, rows))


@kind("frames", needs=lambda family: _hinged(family) and _positions(family))
def action_in_degrees(take):
    take.rows[ACTION] = _degrees(take, take.rows[ACTION])


def _limits(take, key):
    rows = np.concatenate([other.after[key] for other in take.earlier])
    return rows.min(0), rows.max(0)


@kind("frames", needs=_positions)
def action_normalized(take):
    low, high = _limits(take, STATE)
    take.rows[ACTION] = 200 * (take.rows[ACTION] - low) / (high - low) - 100


@kind("frames", PART)
def joint_zero_moved(take):
    low, high = _limits(take, STATE)
    shift = np.float32(0.6) * (high - low) * (np.arange(len(low)) == 1)
    # Relative commands are the same from any zero.
    for key in (STATE, ACTION) if _positions(take.family) else (STATE,):
        take.rows[key] = take.rows[key] + shift


@kind("frames", PART, needs=_grips)
def gripper_reversed(take):
    _convert(take, lambda rows: np.column_stack([rows[:, :-1], rows[0, -1] - rows[:, -1]]))


def _first_two_swapped(rows):
    return rows[:, [1, 0, *range(2, rows.shape[1])]]


@kind("frames")
def action_joints_out_of_order(take):
    take.rows[ACTION] = _first_two_swapped(take.rows[ACTION])


@kind("frames", PART)
def cohort_joints_out_of_order(take):
    _convert(take, _first_two_swapped)


@kind("frames")
def joint_stored_as_zero(take):
    rows = take.rows[STATE]
    take.rows[STATE] = np.where(np.arange(rows.shape[1]) == 1, 0, rows)


@kind("frames", PART)
def non_finite_value(take):
    take.rows[STATE] = take.rows[STATE].copy()
    take.rows[STATE][7, 0] = np.nan


@kind("frames")
def buffer_reused(take):
    take.rows[STATE] = np.broadcast_to(take.rows[STATE][-1], take.rows[STATE].shape)


@kind("reset", PART)
def rollouts_joined(take):
    take.retries = True


# Cameras. A fault of one camera hits the first or the last, by the dataset.


def _camera(take):
    return take.cameras[-(take.earlier[0].expert_seed // 1000 % 2)]


def _show(take, change, keys=None):
    for key in keys or [_camera(take)]:
        take.rows[key] = change(take.rows[key])


@kind("frames")
def pictures_trail_rows(take):
    _show(take, lambda frames: frames[np.maximum(np.arange(len(frames)) - 3, 0)], take.cameras)


@kind("frames")
def first_frame_stale(take):
    for key in take.cameras:
        take.rows[key] = np.concatenate([take.earlier[take.episode - 1].after[key][-1:], take.rows[key][1:]])


@kind("frames")
def last_frame_of_next_episode(take):
    following = take.earlier[(take.episode + 1) % len(take.earlier)]
    for key in take.cameras:
        take.rows[key] = np.concatenate([take.rows[key][:-1], following.rows[key][:1]])


@kind("frames")
def camera_freezes(take):
    _show(take, lambda frames: frames[np.minimum(np.arange(len(frames)), len(frames) // 4)])


@kind("frames")
def black_frames_with_specks(take):
    _show(take, lambda frames: frames * (_rng(take).random((*frames.shape[:3], 1)) < 0.002))


@kind("frames", PART)
def frames_upside_down(take):
    _show(take, lambda frames: frames[:, ::-1])


@kind("frames", PART, episodes=24)
def red_and_blue_swapped(take):
    _show(take, lambda frames: frames[..., ::-1], take.cameras)


@kind("frames", PART, needs=_two_cameras)
def cameras_swapped(take):
    first, second = take.cameras
    take.rows[first], take.rows[second] = take.rows[second], take.rows[first]


@kind("frames", needs=_two_cameras)
def camera_stored_twice(take):
    take.rows[take.cameras[1]] = take.rows[take.cameras[0]]


def _fitted(frames, length):
    return frames[np.minimum(np.arange(length), len(frames) - 1)]


@kind("frames", PART, copies=True)
def frames_of_another_episode(take, original):
    _show(take, lambda frames: _fitted(original.rows[_camera(take)], len(frames)))


# The writer's, which come after the recorder has signed the frames.


@kind("frames", PART, copies=True)
def video_of_another_episode(take, original):
    take.stored = {key: _fitted(original.rows[key], len(take.rows[key])) for key in take.cameras}


@kind("frames")
def video_too_long(take):
    take.stored = {key: _fitted(take.rows[key], len(take.rows[key]) + 4) for key in take.cameras}


@kind("frames", FEW)
def one_video_too_short(take):
    take.stored = {_camera(take): take.rows[_camera(take)][:-3]}
