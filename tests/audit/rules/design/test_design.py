import numpy as np
import pytest

from dr_audit.audit.rules.verdict import judge, run_rules
from dr_audit.schemas import Group, Uniform
from support import edit_json
from support.audits import alarms, audit_of, findings_of, rules_where
from support.draws import retask
from support.leaks import recorded
from support.synthetic import kept, trajectories, write_dataset, write_provenance

COUNT = 24
TARGETS = np.random.default_rng(0).choice(["cube", "soup_can"], COUNT).tolist()
OTHERS = [{"cube": "soup_can", "soup_can": "cube"}[target] for target in TARGETS]
TEXTS = [f"lift the {target.replace('_', ' ')}" for target in TARGETS]
SHADES = np.random.default_rng(1).uniform(0, 1, COUNT)
TABLES = ["oak" if shade < 0.5 else "slate" for shade in SHADES]
RULES = rules_where(lambda rule: ".design." in rule.check.__module__ or rule.name == "draw-few-values")


def designed(root, texts=TEXTS, groups=None, **draws):
    """Each draw is its category, its values, and optionally its distribution."""
    prints = write_dataset(root, trajectories(COUNT, length=4))
    retask(root, texts)
    attempts = [
        kept(index, prints)
        | {"seed": index, "draws": {name: drawn[1][index] for name, drawn in draws.items()}}
        | {"groups": [Group(seed=groups[index])] if groups else []}
        for index in range(COUNT)
    ]
    declared = [
        {"name": name, "category": category, "distribution": next(iter(distribution), None)}
        for name, (category, _, *distribution) in draws.items()
    ]
    write_provenance(root, attempts, declared)
    return root


def found(root, **options):
    audit = audit_of(root, "quick", **options)
    report = judge(audit, run_rules(audit, RULES))
    assert not report.error
    return [(finding.rule, finding.severity, finding.episodes) for finding in report.findings]


def by_target(cube, can):
    return np.where(np.array(TARGETS) == "cube", cube, can).tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"table": ("appearance", by_target("oak", "slate"))},
        {"light": ("appearance", by_target(SHADES, SHADES + 1))},
        {"groups": by_target(1, 2)},
        {"texts": ["lift it"] * COUNT, "target": ("task", TARGETS), "groups": by_target(1, 2)},
    ],
    ids=["a list", "ranges", "groups", "a target without a text"],
)
def test_an_appearance_for_each_task(tmp_path, options):
    assert found(designed(tmp_path, **options)) == [("appearance-tells-task", "warning", [])]


@pytest.mark.parametrize(
    "options",
    [
        {"table": ("appearance", TABLES), "light": ("appearance", SHADES.tolist())},
        {"object_colour": ("appearance", by_target("red", "blue"))},
        {"groups": by_target(np.arange(COUNT) % 4, np.arange(COUNT) % 4 + 4)},
        {"target": ("task", TARGETS), "distractor": ("task", OTHERS), "left": ("task", sorted(TARGETS))},
        {"texts": [text.replace("soup ", "") for text in TEXTS], "target": ("task", TARGETS)},
    ],
    ids=["independent", "the object's own look", "several groups a task", "bystanders", "a short name"],
)
def test_healthy_designs(tmp_path, options):
    assert found(designed(tmp_path, **options)) == []


@pytest.mark.parametrize("wrong", [[3, 10], [*range(12, COUNT)]])
def test_a_text_that_names_another_object(tmp_path, wrong):
    drawn = [(OTHERS if index in wrong else TARGETS)[index] for index in range(COUNT)]
    assert found(designed(tmp_path, target=("task", drawn))) == [
        ("task-names-other-object", "warning", wrong)
    ]


def test_an_eval_task_that_is_never_trained(tmp_path):
    root = designed(tmp_path, ["push"] * 7 + ["pull"] * 8 + ["lift"] * 8 + ["wave"])
    assert found(root, eval="15:23") == [("eval-task-untrained", "warning", [*range(15, 23)])]
    assert found(root, eval="20:") == [("eval-task-untrained", "info", [23])]
    assert found(root, eval="3:10") == found(root, eval="15:23", claim="ood") == []


@pytest.mark.parametrize(
    ("name", "category", "values", "is_fault"),
    [
        ("mass", "physics", 2, True),
        ("mass", "physics", 4, False),
        ("start.x", "task", 5, True),
        ("start.x", "task", COUNT, False),
    ],
)
def test_few_values_behind_many_seeds(tmp_path, name, category, values, is_fault):
    drawn = (category, np.resize(SHADES[:values], COUNT).tolist(), Uniform(low=0, high=1))
    rules = [rule for rule, _, _ in found(designed(tmp_path, **{name: drawn}))]
    assert rules == ["draw-few-values"] * is_fault


@pytest.mark.parametrize(("apart", "severities"), [(0, []), (1.6, ["info"]), (20, ["warning"])])
def test_quantiles_that_were_averaged_over_episodes(tmp_path, apart, severities):
    states = [np.linspace([0, 0], [1, 1], 30) + apart * (index % 2) for index in range(8)]
    write_dataset(tmp_path, ({"observation.state": state} for state in states))
    low, high = np.quantile(states, [0.01, 0.99], axis=1).mean(axis=1).tolist()
    with edit_json(tmp_path / "meta/stats.json") as stats:
        stats["observation.state"] |= {"q01": low, "q99": high}
    assert [finding.severity for finding in findings_of("stats-quantiles", tmp_path)] == severities


@pytest.mark.parametrize(("brightest", "is_fault"), [(0.0, False), (1.0, True)])
def test_a_camera_with_a_deviation_of_zero(tmp_path, brightest, is_fault):
    cameras = {"observation.images.top": lambda index, values: np.zeros((4, 16, 16, 3), np.uint8)}
    write_dataset(tmp_path, trajectories(1, length=4), cameras=cameras)
    with edit_json(tmp_path / "meta/stats.json") as stats:
        stats["observation.images.top"] = {
            "min": [0],
            "max": [brightest],
            "mean": [brightest / 2],
            "std": [0],
        }
    assert [finding.severity for finding in findings_of("stats-invalid", tmp_path)] == ["warning"] * is_fault


@pytest.mark.parametrize(
    ("seeds", "rule"), [([0, 1, 2, 3, 4, 5, 6, 1], "seed-leak"), (range(8), "scene-leak")]
)
def test_a_scene_on_both_sides_is_one_finding(tmp_path, seeds, rule):
    draws = [{"friction_ratio": 0.7 + SHADES[i] / 2, "object.x": 0.4 + SHADES[i + 8] / 5} for i in range(7)]
    root = recorded(tmp_path / "d", seed=seeds, draws=[*draws, draws[1]])
    assert alarms(root, eval="6:") == [rule]
