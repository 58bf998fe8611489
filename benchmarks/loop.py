"""The whole loop in MuJoCo: collect, fit, roll out, `eval`, `plan`, collect again. Needs the yardstick extra.

    python benchmarks/loop.py [--seeds 10] [TASK ...]

In each task a controller gives one command, and MuJoCo decides whether it succeeds. The expert works the
command out from the draws. The policy copies the command of the training episode whose observed draws are
nearest. For each seed:

1. The expert makes 200 episodes, with the task's gap in them.
2. The policy is rolled out 300 times over the whole domain, and `eval` gives the cause of its weakest region.
3. The data is topped up in three ways: by `plan` from those rollouts, by `plan` from coverage alone, and
   uniformly. The uniform top-up draws from the whole domain, and so knows the range that a gap leaves out.
4. The policy is fitted again for each size of top-up, and tried on 300 other cases, the same for every way.

"Matched by" is the size of the uniform top-up with the same mean success, interpolated between sizes.
"""

import argparse
import shutil
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial import KDTree

from dr_audit import audit
from dr_audit.recorder import Bucket, Choice, Mixture, Param, Plan, Recorder, Uniform

EPISODES, ROLLOUTS, TRIALS = 200, 300, 300
SIZES = {"plan": (20, 40), "coverage": (20, 40), "uniform": (10, 20, 40, 80, 160, 320)}
GRAVITY, FLIGHT, LINK = 9.81, 0.5, 0.3


def scene(bodies, motors=""):
    model = mujoco.MjModel.from_xml_string(f"""<mujoco>
        <option timestep=".005" integrator="implicitfast" cone="elliptic"/>
        <worldbody>{bodies}</worldbody><actuator>{motors}</actuator></mujoco>""")
    return model, mujoco.MjData(model)


SLIDES = '<joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1"/>'
PUCK = scene(
    f'<geom type="plane" size="2 2 1"/><body pos="0 0 .02">{SLIDES}<geom size=".02" mass=".2"/></body>'
)
BALL = scene(f'<body>{SLIDES}<geom size=".02" mass=".1"/></body>')
BAR = f'<geom type="capsule" size=".01" fromto="0 0 0 {LINK} 0 0" contype="0"/>'
ARM = scene(
    f'<body><joint name="a" damping=".3"/>{BAR}<body pos="{LINK} 0 0"><joint name="b" damping=".3"/>{BAR}'
    f'<site pos="{LINK} 0 0"/></body></body>',
    '<position joint="a" kp="8"/><position joint="b" kp="8"/>',
)


def shove(draws, command):
    """Strike a puck, which must stop within 3.5 cm of a mark."""
    model, data = PUCK
    mujoco.mj_resetData(model, data)
    model.geom_friction[:, 0] = draws["friction"]
    data.qvel[0] = command[0] / draws.get("mass", 0.2)
    mujoco.mj_step(model, data, 180)
    return abs(data.qpos[0] - draws["distance"]) < 0.035


def impulse(draws):
    return [draws.get("mass", 0.2) * np.sqrt(2 * draws["friction"] * GRAVITY * draws["distance"])]


def throw(draws, command):
    """Throw a ball against the wind, to be within 8 cm of a catcher half a second later."""
    model, data = BALL
    mujoco.mj_resetData(model, data)
    data.qvel[:], data.qfrc_applied[0] = command, draws["wind"]
    mujoco.mj_step(model, data, 100)
    return np.hypot(data.qpos[0] - draws["distance"], data.qpos[1]) < 0.08


def launch(draws):
    return [draws["distance"] / FLIGHT - draws["wind"] / 0.1 * FLIGHT / 2, GRAVITY * FLIGHT / 2]


def reach(draws, command):
    """Bring the tip of a two-link arm within 2.5 cm of a point."""
    model, data = ARM
    mujoco.mj_resetData(model, data)
    data.ctrl[:] = command
    mujoco.mj_step(model, data, 120)
    return np.hypot(*(data.site_xpos[0, :2] - [draws["x"], draws["y"]])) < 0.025


def angles(draws):
    bend = 2 * np.arccos(np.hypot(draws["x"], draws["y"]) / (2 * LINK))
    return [np.arctan2(draws["y"], draws["x"]) - bend / 2, bend]


def between(low, high):
    return Uniform(low=low, high=high)


@dataclass
class Task:
    succeeds: object
    expert: object
    domain: dict
    """Where the policy must work. It observes the draws that are uniform."""
    runs: list
    """For each run of the first collection, how its ranges differ from the domain's."""


FAR_IS_RARE = [
    Bucket(name="near", weight=98, distribution=between(1, 1.75)),
    Bucket(name="far", weight=2, distribution=between(1.75, 2)),
]
FLOOR = {"friction": between(0.2, 0.6), "distance": between(0.3, 0.6)}
TASKS = {
    "shove": Task(shove, impulse, FLOOR, [{"friction": between(0.3, 0.6)}]),
    "throw": Task(
        throw,
        launch,
        {"distance": between(1, 2), "wind": between(-0.4, 0.4)},
        [{"distance": Mixture(buckets=FAR_IS_RARE)}],
    ),
    "reach": Task(
        reach,
        angles,
        {"x": between(0.15, 0.45), "y": between(-0.15, 0.15)},
        [{"x": between(0.15, 0.3)}, {"y": between(-0.15, 0)}],
    ),
    # The policy cannot see which puck is the heavy one.
    "hidden-mass": Task(shove, impulse, FLOOR | {"mass": Choice(options=[0.2, 0.3], weights=[4, 1])}, [{}]),
}


def draw(ranges, *seed):
    rng = np.random.default_rng(seed)

    def one(of):
        if isinstance(of, Mixture):
            return one(of.buckets[rng.choice(len(of.buckets), p=list(of.shares().values()))].distribution)
        if isinstance(of, Choice):
            return float(rng.choice(of.options, p=np.divide(of.weights, sum(of.weights))))
        return rng.uniform(of.low, of.high)

    return {name: one(distribution) for name, distribution in ranges.items()}


def recording(root, ranges):
    return Recorder(root, [Param(name, "physics", each) for name, each in ranges.items()], collector="loop")


def attempt(task, controller, draws, recorder=None, seed=None):
    """The episode, if it succeeded."""
    command = controller(draws)
    succeeded = task.succeeds(draws, command)
    if recorder:
        with recorder.attempt(seed, draws) as live:
            live.succeed() if succeeded else live.fail("missed")
    return [(draws, command)] if succeeded else []


def fit(task, episodes):
    widths = {name: each.high - each.low for name, each in task.domain.items() if isinstance(each, Uniform)}

    def observed(draws):
        return [draws[name] / width for name, width in widths.items()]

    tree = KDTree([observed(draws) for draws, _ in episodes])
    return lambda draws: episodes[tree.query(observed(draws))[1]][1]


def collect(task, ranges, episodes, trial, first_seed, recorder=None):
    made, seed = [], first_seed
    while len(made) < episodes:
        made += attempt(task, task.expert, draw(ranges, trial, seed), recorder, seed)
        seed += 1
    return made


def follow(task, trial, folder, size, rollouts):
    """The episodes of a plan, recorded into a copy of the dataset."""
    root, path = folder / f"top-up-{size}-{len(rollouts)}", folder / "plan.json"
    audit.open(shutil.copytree(folder / "data", root)).plan(path, episodes=size, rollouts=rollouts)
    made, ranges = [], task.domain | task.runs[-1]
    with recording(root, ranges) as recorder:
        for case in Plan(path).cases(recorder):
            made += attempt(
                task, task.expert, case.steer(draw(ranges, trial, case.seed)), recorder, case.seed
            )
    assert len(made) == size and not recorder.problems
    return made, root


def run(task, trial, folder):
    """Each way's success rate by size, the cause that `eval` gives, and what `check` finds in the top-up."""
    first = []
    for number, changes in enumerate(task.runs):
        with recording(folder / "data", task.domain | changes) as recorder:
            share = EPISODES // len(task.runs)
            first += collect(task, task.domain | changes, share, trial, 1000 * number, recorder)
    policy = fit(task, first)
    with recording(folder / "rollouts", task.domain) as recorder:
        for seed in range(10_000, 10_000 + ROLLOUTS):
            attempt(task, policy, draw(task.domain, trial, seed), recorder, seed)
    weak = audit.eval(folder / "rollouts", trained_on=folder / "data").weak_regions
    cases = [draw(task.domain, trial, seed) for seed in range(20_000, 20_000 + TRIALS)]

    def success(more):
        policy = fit(task, first + more)
        return np.mean([bool(attempt(task, policy, case)) for case in cases])

    uniform = collect(task, task.domain, max(SIZES["uniform"]), trial, 30_000)
    rates = {("uniform", size): success(uniform[:size]) for size in (0, *SIZES["uniform"])}
    for way, rollouts in {"coverage": [], "plan": [folder / "rollouts"]}.items():
        for size in SIZES[way]:
            made, root = follow(task, trial, folder, size, rollouts)
            rates[way, size] = success(made)
    alarms = [each.rule for each in audit.open(root).check().findings if each.severity != "info"]
    return rates, weak[0].cause if weak else "no weak region", alarms


def matched_by(rate, sizes, uniform):
    rising = np.maximum.accumulate(uniform)
    return f"more than {sizes[-1]}" if rate > rising[-1] else f"{np.interp(rate, rising, sizes):.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=list(TASKS), metavar="TASK", help=", ".join(TASKS))
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    for name in arguments.tasks:
        rates, causes, alarms = defaultdict(list), Counter(), Counter()
        for trial in range(arguments.seeds):
            with tempfile.TemporaryDirectory() as folder:
                measured, cause, found = run(TASKS[name], trial, Path(folder))
            causes[cause] += 1
            alarms.update(found)
            for key, rate in measured.items():
                rates[key].append(rate)
        print(f"{name}: eval says {dict(causes)}; check of the top-up finds {dict(alarms) or 'nothing'}")
        sizes = [0, *SIZES["uniform"]]
        uniform = [np.mean(rates["uniform", size]) for size in sizes]
        for (way, size), own in rates.items():
            line = f"  {way:9}{size:4} new episodes: {np.mean(own):.1%} ({min(own):.0%} to {max(own):.0%})"
            if way != "uniform":
                ahead = sum(np.greater_equal(own, rates["uniform", 2 * size]))
                line += f", matched by {matched_by(np.mean(own), sizes, uniform)}"
                line += f"; at least as good as {2 * size} uniform ones in {ahead} of {len(own)} seeds"
            print(line, flush=True)


if __name__ == "__main__":
    main()
