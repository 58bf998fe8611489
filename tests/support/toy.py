"""A tiny simulator with a replayer: a gripper lifts a block, which slips if it outweighs the grip."""

import numpy as np

from dr_audit.recorder import Choice, Param, Recorder, Uniform
from dr_audit.schemas.replay import ENTRY_POINT_GROUP, ReplayError

COLLECTOR = "toy-lift"
PARAMETERS = [
    Param("mass", "physics", Uniform(low=0.5, high=3.5), operation="scale", nominal=0.1, unit="kg"),
    Param("friction", "physics", Uniform(low=0.9, high=1.1), operation="scale"),
    Param("start", "task", Uniform(low=0, high=0.05), unit="m"),
    Param("block", "appearance", Choice(options=["red", "blue"]), nominal="red"),
]
PHYSICS = {"version": "1.0", "gravity": 9.81}


def lift(recorder, draws, seed):
    with recorder.attempt(seed, draws, task="lift") as attempt:
        grip, weight = 2.0 * draws["friction"], 0.1 * draws["mass"] * PHYSICS["gravity"]
        hand = block = draws["start"]
        for frame in range(12):
            attempt.phase("grasp" if frame < 4 else "lift")
            if frame >= 4:
                hand += 0.03
                block = hand if grip >= weight else max(block - 0.001 * PHYSICS["gravity"], 0)
            picture = np.zeros((32, 32, 3), np.uint8)
            picture[28 - int(block * 80) :][:4, 14:18, 0 if draws["block"] == "red" else 2] = 255
            recorder.add_frame({"observation.images.side": picture, "observation.state": [hand, block]})
        attempt.succeed() if block == hand else attempt.fail("slipped", frame=4)


def recording(root):
    return Recorder(root, PARAMETERS, fps=10, collector=COLLECTOR, libraries={"toy": PHYSICS["version"]})


def collect(root, attempts=30):
    with recording(root) as recorder:
        for seed in range(attempts):
            rng = np.random.default_rng(seed)
            draws = {
                "mass": rng.uniform(0.5, 3.5),
                "friction": rng.uniform(0.9, 1.1),
                "start": rng.uniform(0, 0.05),
            }
            lift(recorder, draws | {"block": ["red", "blue"][seed % 2]}, seed)
    return root


class ToyReplayer:
    def replay(self, run, parameters, attempt, draws, overrides, output):
        values = {draw.parameter: draw.label or draw.value for draw in draws}
        if unknown := overrides.keys() - values.keys():
            raise ReplayError(f"there is no parameter {min(unknown)}")
        with recording(output) as recorder:
            lift(recorder, values | dict(overrides), attempt.seed)

    def close(self):
        pass


def install(site):
    """Write the metadata that installing it as a package would. `site` must be on `sys.path`."""
    (metadata := site / "toy_lift-1.0.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: toy-lift\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(
        f"[{ENTRY_POINT_GROUP}]\n{COLLECTOR} = {__name__}:ToyReplayer\n"
    )
    return site
