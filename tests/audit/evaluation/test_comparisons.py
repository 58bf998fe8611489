"""Which policy is better, against SciPy, against Verdikt's figures, and in simulation."""

import numpy as np
import pytest
from scipy import stats

from dr_audit import audit
from support import SHARED, toy
from support.rollouts import DESIGNS, recorded, table, world

EXAMPLES = SHARED.parent / "examples"
examples = pytest.mark.skipif(not EXAMPLES.is_dir(), reason="the example logs are not beside this checkout")


def outcomes(seed, rate, size=80):
    return np.random.default_rng(seed).random(size) < rate


def compared(tmp_path, a, b):
    return audit.eval([table(tmp_path / "a.csv", **a), table(tmp_path / "b.csv", **b)]).comparisons[0]


def test_the_same_cases_are_paired_in_any_order_and_agree_with_scipy(tmp_path):
    x, y = outcomes(0, 0.8), outcomes(1, 0.5)
    a = table(tmp_path / "a.csv", seed=range(80), success=x, model=["a"] * 80, sum_reward=x * 1.5)
    b = table(tmp_path / "b.csv", seed=range(80)[::-1], success=y[::-1], model=["b"] * 80, sum_reward=y * 0.5)
    report = audit.eval([a, b])
    (found,) = report.comparisons
    assert (found.paired, found.pairs, found.better, found.rollouts_needed) == (True, 80, "a", None)
    assert found.p_value == pytest.approx(stats.binomtest((x & ~y).sum(), (x ^ y).sum()).pvalue)
    assert found.interval[0] < found.difference == pytest.approx(x.mean() - y.mean())
    assert report.policies[0].interval == pytest.approx(
        stats.binomtest(x.sum(), 80).proportion_ci(method="wilson")
    )
    assert report.weak_regions == []


def test_other_cases_are_not_paired_by_position(tmp_path):
    x, y = np.arange(80) < 56, np.arange(80) < 48
    found = compared(
        tmp_path,
        {"episode": range(80), "seed": range(80), "success": x},
        {"episode": range(80), "seed": range(100, 180), "success": y},
    )
    assert (found.paired, found.pairs, found.better) == (False, None, None)
    assert found.p_value == pytest.approx(stats.fisher_exact([np.bincount(x), np.bincount(y)]).pvalue)
    assert "no case in common" in found.caveats[0] and found.rollouts_needed > 80


def test_the_rollouts_needed_decide_four_times_in_five(tmp_path):
    found = compared(tmp_path, {"success": np.arange(50) < 35}, {"success": np.arange(50) < 28})
    size, rng = found.rollouts_needed, np.random.default_rng(0)
    counts = rng.binomial(size, [0.7, 0.56], (200, 2))
    decided = [stats.fisher_exact([each, size - each]).pvalue < 0.05 for each in counts]
    assert 0.72 < np.mean(decided) < 0.9


def test_equal_seeds_with_other_draws_are_not_one_case(tmp_path):
    easy, hard = world(0, 60), world(0, 60, x=(1, 2))
    (found,) = audit.eval(
        [recorded(tmp_path / "a", easy, 0.3), recorded(tmp_path / "b", hard, 0.3)]
    ).comparisons
    assert (
        not found.paired
        and "other values of x." in found.caveats[0]
        and "different values of x" in found.caveats[1]
    )


def test_draws_alone_identify_a_case(tmp_path):
    draws = world(0, 80).draws
    backwards = {name: values[::-1] for name, values in draws.items()}
    found = compared(
        tmp_path, draws | {"success": draws["x"] > 0.5}, backwards | {"success": backwards["x"] > 0.5}
    )
    assert (found.pairs, found.difference, found.p_value) == (80, 0, 1)


def test_a_different_mix_of_tasks_makes_no_winner(tmp_path):
    def mix(easy, hard):
        return {
            "task": ["easy"] * easy + ["hard"] * hard,
            "success": np.append(np.arange(easy) % 10 > 0, np.arange(hard) % 10 == 0),
        }

    found = compared(tmp_path, mix(200, 20), mix(20, 200))
    assert found.difference == pytest.approx(0) and found.better is None


def test_with_no_task_in_common_there_is_no_number_and_no_pass(tmp_path):
    logs = [
        table(tmp_path / f"{task}.csv", task=[task] * 80, seed=range(80), success=outcomes(0, 0.5))
        for task in "ab"
    ]
    report = audit.eval(logs, baseline="a")
    assert (report.comparisons[0].p_value, report.comparisons[0].difference, report.exit_status) == (
        None,
        None,
        2,
    )
    assert "no task in common" in report.error


def test_a_log_without_tasks_is_not_compared_with_one_of_several(tmp_path):
    several = {"task": [*"ab"] * 40, "seed": range(80), "success": [1, 0] * 40}
    assert compared(tmp_path, several, {"seed": range(80), "success": [1] * 80}).p_value is None


def test_p_values_are_corrected_for_the_number_of_comparisons(tmp_path):
    logs = [table(tmp_path / f"{n}.csv", success=np.arange(80) < n) for n in (40, 54, 55, 41)]
    found = audit.eval(logs).comparisons
    least = min(found, key=lambda each: each.uncorrected_p_value)
    assert least.uncorrected_p_value < 0.05 and least.p_value == pytest.approx(6 * least.uncorrected_p_value)
    assert [each.better for each in found] == [None] * 6


def test_repeating_cases_adds_no_evidence(tmp_path):
    x, y = np.arange(12) < 9, np.arange(12) < 6
    logs = [
        table(tmp_path / f"{n}.csv", seed=[*range(12)] * 20, success=np.tile(o, 20))
        for n, o in (("a", x), ("b", y))
    ]
    report = audit.eval(logs)
    assert report.comparisons[0].better is None and report.comparisons[0].pairs == 12
    assert (
        np.ptp(report.policies[0].interval)
        >= np.ptp(stats.binomtest(9, 12).proportion_ci(method="wilson")) - 1e-9
    )
    assert "240 rollouts of a are of only 12 cases" in report.findings[0].message


def test_a_lucky_training_seed_makes_no_winner_but_a_steady_lead_does(tmp_path):
    def seeds(name, *rates):
        return [
            table(tmp_path / f"{name}{n}.csv", seed=range(400), success=outcomes([n, ord(name)], rate, 400))
            for n, rate in enumerate(rates)
        ]

    report = audit.eval(
        {"a": seeds("a", 0.5, 0.5, 0.5), "b": seeds("b", 0.45, 0.5, 0.95), "c": seeds("c", 0.8, 0.8, 0.8)}
    )
    assert [each.better for each in report.comparisons] == [None, "c", None]
    assert report.policies[1].clusters["training seed"] == 3 and report.findings == []
    assert not any("one training seed" in caveat for caveat in report.caveats)


@pytest.mark.parametrize(
    "shared",
    [
        {"appearance_seed": np.arange(300) // 50},
        {"task": [f"lift_{'abcdef'[n // 50]}_light_{n}" for n in range(300)]},
    ],
)
def test_a_lead_in_one_build_or_base_task_makes_no_winner(shared, tmp_path):
    cases = shared | {"seed": range(300)}
    found = compared(
        tmp_path, cases | {"success": np.arange(300) < 200}, cases | {"success": np.arange(300) < 150}
    )
    assert found.better is None and list(found.clusters.values()) == [6] and found.interval[0] < 0


@pytest.mark.parametrize(
    "name", ["five policies", "10 builds of uneven size", "each case 5 times", "3 training seeds against 1"]
)
def test_equal_policies_are_seldom_called_different(name):
    assert sum(map(DESIGNS[name].calls_different, range(100))) <= 8


def test_a_colour_from_a_short_list_is_no_cluster(tmp_path):
    report = audit.eval(toy.collect(tmp_path, 12))
    assert report.policies[0].clusters == {} and "block" in report.policies[0].by_factor


def test_one_seed_in_two_scenes_is_two_cases(tmp_path):
    report = audit.eval(
        table(tmp_path / "a.csv", scene_id=[1, 1, 2, 2], seed=[0, 1] * 2, success=[1, 0, 1, 1])
    )
    assert report.findings == [] and report.policies[0].clusters == {"scene": 2}


@examples
def test_timeouts_that_decide_the_answer_name_no_winner():
    report = audit.eval([EXAMPLES / "vla-eval/pi0.json", EXAMPLES / "vla-eval/xvla.json"], baseline="xvla")
    (found,) = report.comparisons
    assert (found.pairs, found.better, report.exit_status, report.policies[0].errors) == (470, None, 0, 30)
    assert (found.p_value, found.errors_as_failures.p_value) == pytest.approx(
        (0.803619384765625, 6.574663245828e-5)
    )
    assert "p = 0.80" in found.summary and "p = 0.00007" in found.summary


@examples
def test_lerobots_logs_agree_with_verdikt():
    """The figures are from verdikt-eval 0.3.1, without and with `--paired --assume-aligned`."""
    logs = [EXAMPLES / f"lerobot-eval/{name}.json" for name in ("act", "diffusion")]
    unpaired, paired = audit.eval(logs), audit.eval(logs, seed=1000)
    assert unpaired.policies[1].interval == pytest.approx((0.1860661599241369, 0.30373340979204166))
    assert [each.comparisons[0].p_value for each in (unpaired, paired)] == pytest.approx(
        [1.1676563087856e-13, 2.2666313270747e-12], rel=1e-6, abs=0
    )
    assert (paired.comparisons[0].pairs, paired.comparisons[0].better) == (200, "diffusion")
