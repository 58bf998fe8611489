"""Datasets with planted copies, and what the leakage rules say about a split."""

import numpy as np

from dr_audit.audit.rules import all_rules
from dr_audit.audit.rules.verdict import judge, run_rules
from dr_audit.schemas import Group, Uniform
from support.audits import audit_of
from support.synthetic import kept, trajectories, write_dataset, write_provenance


def leakage(root, waivers=(), **options):
    """The report of the leakage rules alone."""
    audit = audit_of(root, **options)
    rules = [r for r in all_rules().values() if r.family == "leakage" and r.name != "eval-dataset-damaged"]
    report = judge(audit, run_rules(audit, rules), waivers=waivers)
    assert not [skipped for skipped in report.skipped if "crashed" in skipped.reason], report.skipped
    return report


def leaks(root, **options):
    """Each error and warning as (rule, severity, episodes)."""
    findings = leakage(root, **options).findings
    return [(each.rule, each.severity, each.episodes) for each in findings if each.severity != "info"]


def each_column(change):
    return lambda values: {name: change(matrix).astype(np.float32) for name, matrix in values.items()}


def noisy(scale, seed=0):
    rng = np.random.default_rng(seed)
    return lambda matrix: matrix + rng.normal(0, scale, matrix.shape)


# What can be done to an episode's rows. The first kind leaves frames where they are.
VALUE_CHANGES = {
    "exact": lambda matrix: matrix,
    "faint noise": noisy(1e-5),
    "noise": noisy(2e-3),
    "rounded": lambda matrix: matrix.round(3),
    "half precision": lambda matrix: matrix.astype(np.float16),
}
TIME_CHANGES = {
    "whole": lambda rows: rows,
    "head cut": lambda rows: rows[5:],
    "tail cut": lambda rows: rows[:-7],
    "both cut": lambda rows: rows[4:-6],
    "delayed": lambda rows: np.concatenate([rows[:1]] * 3 + [rows[:-3]]),
    "rolled": lambda rows: np.roll(rows, 2, axis=0),
}


def scene(table=(120, 90, 60), fruit=(230, 200, 40), zoom=1.0):
    """A camera for `write_dataset`: a small fruit that follows the state, over a table with two markers."""

    def render(values):
        rows, columns = (np.mgrid[:72, :96] - np.array([36, 48])[:, None, None]) / zoom
        for state in values["observation.state"]:
            frame = np.full((72, 96, 3), table, np.uint8)
            frame[(abs(rows) > 22) & (abs(columns) > 32)] = 245
            frame[np.hypot(rows - 15 * (state[1] - 0.3), columns - 25 * (state[0] - 0.2)) < 6] = fruit
            yield frame

    return render


def filmed(root, episodes, scenes):
    """Each episode under its own scene. Returns the fingerprints."""
    cameras = {"observation.images.top": lambda index, values: scenes[index](values)}
    return write_dataset(root, episodes, cameras=cameras)


def recorded(root, count=8, episodes=None, *, ranges=None, run=None, tasks=("pick",), scenes=None, **columns):
    """A dataset with provenance. `columns` give each episode's `seed`, `group`, `draws` or any attempt field.

    Unless given, seeds and groups are all different, and the draws are uniform in `ranges`.
    """
    episodes = list(trajectories(count)) if episodes is None else episodes
    ranges = {"friction_ratio": (0.7, 1.3), "object.x": (0.4, 0.6)} if ranges is None else ranges
    prints = filmed(root, episodes, scenes) if scenes else write_dataset(root, episodes, tasks=tasks)
    rng = np.random.default_rng(int(prints[0][:8], 16))
    attempts = []
    for index in range(len(episodes)):
        fields = {
            "seed": index,
            "group": index,
            "draws": {n: rng.uniform(*span) for n, span in ranges.items()},
        }
        fields |= {name: values[index] for name, values in columns.items()}
        group = fields.pop("group")
        attempts.append(
            kept(index, prints) | {"groups": [] if group is None else [Group(seed=group)]} | fields
        )
    parameters = [
        {"name": n, "distribution": Uniform(low=low, high=high)} for n, (low, high) in ranges.items()
    ]
    run = {"run_id": root.name, "parameters": parameters} | (run or {})
    write_provenance(root, attempts, **run)
    return root
