"""Record randomized PushT rollouts through the Gymnasium wrapper. It needs the `pusht` extra.

`samples/pusht` was made by: python -m dr_audit.samples.record_pusht samples/pusht

Points are complex numbers, in pixels. The block's own frame has its origin at the centre of mass, with the
bar of the T towards -y and the stem towards +y.
"""

import argparse
from cmath import phase, rect
from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from lerobot.configs.video import RGBEncoderConfig
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from dr_audit.recorder import Normal, Param, RecordedDataset, Schedule, Uniform
from dr_audit.recorder.gym import RecordAttempts

GOAL, GOAL_ANGLE = 256 + 256j + 45j * rect(1, np.pi / 4), np.pi / 4
AGENT_RADIUS, ORBIT, GYRATION = 15, 105, 55
# Where the block can be pushed, and in which direction.
PUSHES = [(x - 45j, 1j) for x in (-50, -25, 0, 25, 50)] + [(75j, -1j), (-60 - 30j, 1), (60 - 30j, -1)]
PUSHES += [(side * 15 + y * 1j, -side) for side in (-1, 1) for y in (10, 35, 60)]
PUSHES += [(side * 48 - 15j, -1j) for side in (-1, 1)]

PARAMETERS = [
    Param("block.offset", "task", Uniform(low=-40, high=40), elements="xy", unit="px"),
    Param("block.turn", "task", Uniform(low=-0.6, high=0.6), unit="rad"),
    Param("agent.bearing", "task", Uniform(low=-np.pi, high=np.pi), unit="rad"),
    Param("agent.speed", "actuation", Uniform(low=10, high=700), unit="px/s"),
    Param("perception.bias", "sensor", Normal(mean=0, std=0.8), elements="xy", unit="px"),
]
VECTORS = {
    "observation.state": ["x", "y"],
    "observation.environment_state": ["block_x", "block_y", "block_angle"],
    "action": ["x", "y"],
    # What the frame's action led to. The point is in the block's frame, and zero without contact.
    "next.contact": ["touching", "x", "y"],
    "next.coverage": ["coverage"],
}
FEATURES = {
    "observation.image": {"dtype": "video", "shape": (96, 96, 3), "names": ["height", "width", "channels"]}
}
FEATURES |= {
    key: {"dtype": "float32", "shape": (len(names),), "names": names} for key, names in VECTORS.items()
}


class Scene:
    """The simulation state in one `info`, as seen with a perception bias."""

    def __init__(self, info: dict[str, Any], bias: complex = 0) -> None:
        x, y, self.angle = info["block_pose"]
        self.turn = rect(1, self.angle)
        self.centre = complex(x, y) + 45j * self.turn + bias
        self.agent = complex(*info["pos_agent"])
        self.local = (self.agent - self.centre) / self.turn
        self.error = np.array([*xy((GOAL - self.centre) / self.turn), GYRATION * (GOAL_ANGLE - self.angle)])

    def gain(self, point: complex, direction: complex) -> float:
        """How much of the way to the goal a push can make good."""
        effect = np.array([*xy(direction), (point.conjugate() * direction).imag / GYRATION])
        return float(effect @ self.error / np.linalg.norm(effect))

    def nearest_point(self) -> complex:
        x, y = xy(self.local)
        bar, stem = (
            complex(np.clip(x, -60, 60), np.clip(y, -45, -15)),
            complex(np.clip(x, -15, 15), np.clip(y, -15, 75)),
        )
        return min(bar, stem, key=lambda point: abs(point - self.local))


def xy(point: complex) -> tuple[float, float]:
    return point.real, point.imag


def expert(seen: list[Scene]) -> Iterator[tuple[str, complex]]:
    """Phases, and where to go in the block's frame: circle to the most useful push, make it, back off."""
    while True:
        point, direction = max(PUSHES, key=lambda push: seen[-1].gain(*push))
        touch = point - AGENT_RADIUS * direction
        entry = next(p for p in touch - direction * np.arange(0, 200, 5) if abs(p) > ORBIT)
        while abs(arc := phase(entry / seen[-1].local)) > 0.1:
            yield "circle", rect(ORBIT, phase(seen[-1].local) + np.clip(arc, -0.7, 0.7))
        while abs(seen[-1].local - touch) > 4:
            yield "approach", touch - direction
        while (gain := seen[-1].gain(point, direction)) > 0.3 * np.linalg.norm(seen[-1].error):
            yield "push", touch + direction * min(0.6 * gain, 15)
        yield "back off", entry
        while abs(seen[-1].local) < ORBIT - 15:
            yield "back off", entry


def first_fault(scenes: list[Scene], touching: list[bool]) -> tuple[str, int]:
    """The first thing that went wrong in a failed attempt, and its frame."""
    if not any(touching):
        return "no contact", len(touching) - 1
    errors = [np.linalg.norm(scene.error) for scene in scenes]
    for frame in range(len(touching)):
        if errors[frame + 1] > errors[frame] + 1:
            return "wrong side", frame
    last = max(frame for frame, touched in enumerate(touching) if touched)
    return ("lost contact", last + 1) if last + 1 < len(touching) else ("out of time", last)


def roll_out(env: RecordAttempts, dataset: RecordedDataset, seed: int) -> None:
    rng = np.random.default_rng(seed)
    offset, turn, bearing = rng.uniform(-40, 40, 2), rng.uniform(-0.6, 0.6), rng.uniform(-np.pi, np.pi)
    speed, bias = rng.uniform(10, 700), rng.normal(0, 0.8, 2)
    centre = GOAL + complex(*offset)
    start = [*xy(centre + rect(150, bearing)), *xy(centre - 45j), GOAL_ANGLE + turn]
    draws = {"block": {"offset": offset, "turn": turn}, "agent": {"bearing": bearing, "speed": speed}}
    observation, info = env.reset(
        seed=seed, options={"reset_to_state": start, "perception": {"bias": bias}, **draws}
    )
    scenes, seen, touching = [Scene(info)], [Scene(info, complex(*bias))], []
    env.attempt.read_back(
        {"block": {"offset": xy(scenes[0].centre - GOAL), "turn": scenes[0].angle - GOAL_ANGLE}}
    )
    for name, target in expert(seen):
        now, image = scenes[-1], observation["pixels"]
        move = seen[-1].centre + target * now.turn - now.agent
        action = xy(now.agent + rect(min(abs(move), speed / 10), phase(move)))
        env.attempt.phase(name)
        observation, _, terminated, truncated, info = env.step(np.array(action))
        scenes.append(Scene(info))
        seen.append(Scene(info, complex(*bias)))
        touching.append(info["n_contacts"] > 0)
        contact = [1, *xy(scenes[-1].nearest_point())] if touching[-1] else [0, 0, 0]
        values = [xy(now.agent), [*xy(now.centre), now.angle], action, contact, [info["coverage"]]]
        frame = {key: np.array(value, np.float32) for key, value in zip(VECTORS, values, strict=True)}
        dataset.add_frame({"observation.image": image, **frame})
        if terminated or truncated:
            break
    if info["is_success"]:
        dataset.save_episode()
    else:
        reason, when = first_fault(scenes, touching)
        env.attempt.fail(reason, frame=when)
        dataset.clear_episode_buffer()


def record(output: str, attempts: int, seed: int) -> None:
    encoder = RGBEncoderConfig(vcodec="h264", g=10)
    lerobot = LeRobotDataset.create(
        "local/pusht", fps=10, features=FEATURES, root=output, rgb_encoder=encoder
    )
    pusht = gymnasium.make("gym_pusht:gym_pusht/PushT-v0", obs_type="pixels_agent_pos", max_episode_steps=100)
    with RecordedDataset(lerobot, PARAMETERS, schedule=Schedule(seed=seed), max_attempts=attempts) as dataset:
        draws, task = ["block", "agent", "perception"], "Push the T onto the target."
        env = RecordAttempts(pusht, dataset, draws=draws, metrics=["coverage"], task=task)
        for attempt in range(attempts):
            roll_out(env, dataset, seed + attempt)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Record randomized PushT rollouts with their provenance.")
    parser.add_argument("output", help="a folder that does not exist yet")
    parser.add_argument("--attempts", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    record(**vars(parser.parse_args()))
