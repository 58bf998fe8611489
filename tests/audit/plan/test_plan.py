"""What `plan` asks for. `dr_audit.recorder.Plan` carries some of it out, and `check` judges the result."""

import json

import numpy as np
import pytest
from pytest import approx

from dr_audit import audit
from dr_audit.recorder import Bucket, Choice, LogUniform, Mixture, Normal, Param, Plan, Recorder, Uniform
from support import FIXTURES, SAMPLES, run, run_json
from support.audits import alarms
from support.failures import Collection
from support.rollouts import recorded, world
from support.synthetic import kept, trajectories, write_dataset, write_provenance

UNIT = Uniform(low=0, high=1)


def declared(root, made, fails, **ranges):
    made.fail(fails)
    return made.write(root, ranges, seed=np.arange(made.size, dtype=np.uint64))


def without(made, hole):
    return Collection(made.rng, int((~hole).sum()), {name: each[~hole] for name, each in made.draws.items()})


def planned(root, episodes=40, **options):
    plan = audit.open(root).plan(root.parent / "plan.json", episodes=episodes, **options)
    assert sum(region.episodes for region in plan.regions) == plan.episodes == episodes
    return plan


def ranges(region):
    return {name: each.bounds() or each.options for name, each in region.distributions.items()}


def carry_out(root, fails=lambda draws: False):
    with Recorder(root, [Param(name, "physics", UNIT) for name in "xyz"], collector="simulated") as recorder:
        for case in Plan(root.parent / "plan.json").cases(recorder):
            draws = case.steer(dict(zip("xyz", np.random.default_rng(case.seed).random(3), strict=True)))
            with recorder.attempt(case.seed, draws) as attempt:
                attempt.fail() if fails(draws) else attempt.succeed()
    assert not recorder.problems
    return audit.open(root)


def count(data, where):
    return data.sql(f"SELECT count(*) FROM attempts WHERE stage NOT NULL AND ({where})")[0][0].as_py()


@pytest.mark.parametrize("seed", range(3))
def test_even_data_gets_an_even_top_up(tmp_path, seed):
    (region,) = planned(declared(tmp_path / "d", world(seed, 400), 0.2)).regions
    assert (region.condition, region.cause, region.attempts) == ("true", "covered", approx(50, abs=4))


def test_a_thin_region_is_filled_at_its_own_yield_and_the_top_up_is_sound(tmp_path):
    made = world(0, 800)
    root = declared(tmp_path / "d", made, 0.6 * (made.draws["x"] >= 0.75))
    before = alarms(root)
    (region,) = planned(root, 30).regions
    assert (ranges(region), region.cause, region.attempts) == ({"x": (0.75, 1)}, "thin", approx(75, abs=12))
    data = carry_out(root, lambda draws: hash(draws["y"]) % 10 < 6)
    assert count(data, f"{region.condition} AND outcome = 'success'") == 30
    assert alarms(root) == before == ["selection-effect"]
    # The next plan counts those, takes other seeds, and spreads what the gap no longer needs.
    again, rest = planned(root, 200).regions
    assert (ranges(again), again.episodes) == ({"x": (0.75, 1)}, approx(115, abs=15))
    assert min(again.seeds.start, rest.seeds.start) >= region.seeds.stop
    assert count(carry_out(root), "outcome = 'success'") == 230 and alarms(root) == before


def test_a_corner_and_a_band_that_were_never_attempted_are_found(tmp_path):
    made = world(0, 1500)
    x, y, z = made.draws.values()
    made = without(made, ((x > 0.75) & (y < 0.375)) | ((z > 0.5) & (z < 0.625)))
    regions = planned(declared(tmp_path / "d", made, 0), 100).regions
    assert {region.cause for region in regions} == {"never_attempted"}
    assert ranges(regions[0]) == {"z": (0.5, 0.625)} and regions[0].episodes == approx(60, abs=2)
    assert all(ranges(each).items() >= {"x": (0.75, 1), "y": (0, 0.375)}.items() for each in regions[1:])


GAPPED = [Bucket(name=str(low), weight=1, distribution=Uniform(low=low, high=low + 0.3)) for low in (0, 0.7)]


@pytest.mark.parametrize(
    ("distribution", "draw"),
    [
        (Normal(mean=0, std=1), lambda made: made.rng.normal(size=made.size)),
        (LogUniform(low=0.01, high=1), lambda made: 0.01 ** made.draws["x"]),
        (Mixture(buckets=GAPPED), lambda made: 0.3 * made.draws["x"] + made.rng.choice([0, 0.7], made.size)),
        (Choice(options=[0.1, 0.5]), lambda made: made.rng.choice(np.float32([0.1, 0.5]), made.size)),
        (UNIT, lambda made: made.draws["y"]),
        (None, lambda made: 0.13 + made.draws["x"] / 3),
    ],
    ids=["normal", "log", "mixture", "float32", "tied", "undeclared"],
)
def test_what_was_meant_is_no_gap(tmp_path, distribution, draw):
    made = world(1, 600)
    made.draws["x"] = draw(made).astype(float)
    assert [r.condition for r in planned(declared(tmp_path / "d", made, 0, x=distribution)).regions] == [
        "true"
    ]


def test_a_few_builds_are_not_many_episodes(tmp_path):
    made = Collection(rng := np.random.default_rng(0), 600, {"x": rng.random(600), "y": rng.random(600)})
    made.in_builds(100)
    (region,) = planned(declared(tmp_path / "d", made, 0), 250).regions
    assert region.condition == "true" and len(region.appearance_seeds) == 3


def test_a_rare_category_and_a_rare_task(tmp_path):
    made = world(0, 500)
    made.draws["object"] = made.rng.choice(["it's", "cup", "lid"], 500, p=[0.04, 0.48, 0.48])
    made.fail(0)
    root = made.write(tmp_path / "d", task=made.rng.choice(["lift", "stack"], 500, p=[0.9, 0.1]))
    task, category = planned(root).regions
    assert (task.tasks, task.distributions, ranges(category)) == (["stack"], {}, {"object": ["it's"]})


@pytest.mark.parametrize("gradual", [False, True])
def test_nothing_is_asked_where_the_expert_cannot_succeed(tmp_path, gradual):
    made = world(0, 1200)
    x = made.draws["x"]
    root = declared(tmp_path / "d", made, (x - 0.2) / 0.6 if gradual else x > 0.8)
    (declined,) = [region for region in planned(root, 80).regions if not region.episodes]
    assert (declined.cause, declined.attempts) == (
        "expert_failed",
        0,
    ) and "Mend the expert" in declined.reason
    assert count(carry_out(root), "x > 0.81") == 0


def test_an_expert_that_never_succeeds_gets_no_plan(tmp_path):
    result = run(
        "plan", declared(tmp_path, world(0, 50), 1), "--episodes", 5, "--output", tmp_path / "p.json"
    )
    assert (
        result.exit_code == 2 and "nowhere to collect" in result.stderr and not (tmp_path / "p.json").exists()
    )


@pytest.mark.parametrize(
    "held", ["x > 0.73", "X BETWEEN .31 AND 0.33 OR y < 1e-1", "x + y > 1.2 -- curved", "abs(z - 0.5) < 0.02"]
)
def test_it_keeps_out_of_any_held_out_region(tmp_path, held):
    root = declared(tmp_path / "d", world(0, 200), 0)
    plan = planned(root, 150, hold_out=held)
    assert (plan.regions[-1].condition, plan.regions[-1].cause) == (held, "held_out")
    assert count(carry_out(root), f"{held}\n") == 0 and alarms(root) == []


def test_a_held_out_region_that_no_draw_decides_is_refused(tmp_path):
    with pytest.raises(audit.AuditError, match=r"cannot keep a plan out of .*length is not drawn"):
        audit.open(SAMPLES / "demo").plan(tmp_path / "p.json", episodes=5, hold_out="length > 30")


@pytest.fixture(scope="module")
def rollouts(tmp_path_factory):
    """Of a policy that fails above x = 1, with seeds where a plan would start."""
    made = world(1, 400, x=(0, 1.3))
    return recorded(tmp_path_factory.mktemp("policy"), made, made.draws["x"] > 1, first_seed=1_000_000)


def test_a_range_is_widened_as_far_as_the_rollouts_reach(tmp_path, rollouts):
    root = declared(tmp_path / "d", world(0, 300), 0)
    plan = planned(root, rollouts=rollouts)
    (region,) = plan.regions
    assert (plan.basis, region.cause) == ("rollouts", "never_attempted")
    assert ranges(region) == {"x": approx((1, 1.3), abs=0.01)} and region.seeds.start == 2_000_000
    assert count(carry_out(root), "x > 0.99") == 40 and alarms(root) == []


@pytest.mark.parametrize(("options", "cause"), [({"hold_out": "x > 0.9"}, "held_out"), ({}, "expert_failed")])
def test_a_weak_region_that_is_barred_gets_nothing(tmp_path, rollouts, options, cause):
    made = world(0, 300, x=(0, 1.3))
    root = declared(tmp_path / "d", made, 0 if options else made.draws["x"] > 0.9, x=Uniform(low=0, high=1.3))
    plan = planned(root, rollouts=rollouts, **options)
    assert plan.basis == "coverage" and cause in [region.cause for region in plan.regions]
    assert all(ranges(region)["x"][1] < 0.91 for region in plan.regions if region.episodes)


def test_a_covered_region_gets_nothing(tmp_path, rollouts):
    plan = planned(recorded(tmp_path / "d", world(0, 300, x=(0, 1.3)), 0), rollouts=rollouts)
    assert [(r.episodes, r.cause) for r in plan.regions] == [(40, "covered"), (0, "covered")]
    assert ranges(plan.regions[0]) == {"x": approx((0, 1), abs=0.01)}
    assert "no weak region that data can cure" in plan.notes[-1]


@pytest.fixture
def two_runs(tmp_path):
    """Episodes 0 to 39 have x below 1 and a cup or a lid. The last ten have a wider range, and a mug."""
    fingerprints, rng = (
        write_dataset(root := tmp_path / "d", trajectories(50, length=3)),
        np.random.default_rng(0),
    )
    for name, episodes, low, objects in [
        ("a", range(40), 0, ["cup", "lid"]),
        ("b", range(40, 50), 1, ["mug"]),
    ]:
        attempts = [
            kept(e, fingerprints)
            | {"seed": e, "draws": {"x": low + rng.random(), "object": objects[e % len(objects)]}}
            for e in episodes
        ]
        parameters = [
            {"name": "x", "distribution": Uniform(low=low, high=low + 1)},
            {"name": "object", "distribution": Choice(options=objects)},
        ]
        write_provenance(root, attempts, parameters, run_id=name)
    return root


def test_held_out_groups_and_ood_ranges_stay_untouched(two_runs, rollouts):
    by_object = planned(
        two_runs, eval="40:50", claim="held-out", group="object", eval_seeds="1000000:1000050"
    )
    assert by_object.regions[0].seeds.start == 2_000_000
    assert all("mug" not in ranges(region)["object"] for region in by_object.regions if region.episodes)
    for region in planned(two_runs, eval="40:50", claim="ood", rollouts=rollouts).regions:
        assert not region.episodes or (ranges(region)["x"][1] <= 1 and "mug" not in ranges(region)["object"])


def test_the_file_is_the_document_and_the_same_each_time(tmp_path):
    arguments = ["plan", FIXTURES / "heavy_banana", "--episodes", 9, "--output", tmp_path / "p.json"]
    printed = run_json(*arguments)
    assert printed == json.loads((tmp_path / "p.json").read_text()) == run_json(*arguments)
    assert [region["cause"] for region in printed["regions"]] == ["covered", "expert_failed"]


def test_no_provenance_is_refused(tmp_path):
    result = run("plan", FIXTURES / "depth_ramp", "--episodes", 5, "--output", tmp_path / "p.json")
    assert result.exit_code == 2 and "cannot plan for" in result.stderr
