"""Each format of log, whole and damaged."""

import json

import numpy as np
import pytest

from dr_audit import audit
from support import cut, run
from support.rollouts import table

WINS = [True, False, True, True]


def written(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "".join(f"{json.dumps(row)}\n" for row in document)
        if path.suffix == ".jsonl"
        else json.dumps(document)
    )
    return path


def lerobot(version, wins=WINS):
    episodes = [
        {"episode_ix": n, "sum_reward": 1.0, "success": won, "seed": 1000 + n} for n, won in enumerate(wins)
    ]
    if version == "0.3":
        return {"per_episode": episodes, "aggregated": {"pc_success": 75.0}}
    metrics = {"sum_rewards": [1.0] * len(wins), "successes": wins} | (
        {"per_episode": episodes} if version == "0.7" else {}
    )
    task = {"task_group": "pusht", "task_id": 0, "metrics": metrics}
    return {"per_task": [task], "overall": {"n_episodes": 4, "avg_sum_reward": float("nan")}}


def vla(new, **more):
    rows = [
        {"episode_id": n, "metrics": {"success": won}}
        if new
        else {"episode_id": f"lift_ep{n}", "success": won}
        for n, won in enumerate([*WINS, False])
    ]
    rows[-1]["failure_reason"] = "timeout"
    return {"tasks": [{"task": "lift", "episodes": rows[::-1] if new else rows}]} | more


def test_every_version_of_lerobot_eval_pairs_with_the_others(tmp_path):
    logs = [written(tmp_path / v / "eval_info.json", lerobot(v)) for v in ("0.3", "0.6", "0.7")]
    report = audit.eval(logs)
    assert [(policy.name, policy.rate) for policy in report.policies] == [
        (v, 0.75) for v in ("0.3", "0.6", "0.7")
    ]
    assert [each.pairs for each in report.comparisons] == [None, 4, None] and "--seed" in " ".join(
        report.caveats
    )
    assert [each.pairs for each in audit.eval([log.parent for log in logs], seed=1000).comparisons] == [
        4,
        4,
        4,
    ]


def test_both_shapes_of_vla_eval_pair_by_case(tmp_path):
    report = audit.eval(
        [written(tmp_path / "old.json", vla(False)), written(tmp_path / "new.json", vla(True))]
    )
    assert [(p.rollouts, p.successes, p.error_reasons) for p in report.policies] == [
        (5, 3, {"timeout": 1})
    ] * 2
    assert (report.comparisons[0].pairs, report.comparisons[0].p_value) == (4, 1)


def test_a_run_with_missing_shards_cannot_pass_a_gate(tmp_path):
    part = written(tmp_path / "part.json", vla(True, merge_info={"shards_missing": [3]}))
    report = audit.eval([written(tmp_path / "whole.json", vla(True)), part], baseline="whole")
    assert report.exit_status == 2 and "lacks shard 3" in str([each.evidence for each in report.findings])


def test_arena_has_its_variations_as_factors_and_its_rebuilds_as_clusters(tmp_path):
    rng = np.random.default_rng(0)
    for rebuild in range(4):
        rows = [
            {
                "job_name": "pick",
                "env_id": n,
                "episode_in_env": 0,
                "seed": 42,
                "success": bool(mass < 0.6),
                "variations": {"cube": {"mass": mass, "xy": [mass % 0.1, 0]}},
            }
            for n, mass in enumerate(rng.random(25))
        ]
        rows[0]["success"] = None
        written(tmp_path / "arena" / f"episode_results_rebuild{rebuild}.jsonl", rows)
    (policy,) = audit.eval(tmp_path / "arena").policies
    assert (policy.rollouts, policy.errors, policy.clusters) == (100, 4, {"scene": 4})
    assert [driver.parameter for driver in policy.drivers] == ["cube.mass"]


def test_robolab_holds_several_policies_and_its_reasons_are_no_errors(tmp_path):
    rows = [
        {
            "env_name": "Bowl",
            "task_name": "Bowl",
            "episode": n,
            "policy": policy,
            "success": n % 2 == 0,
            "score": n % 2 / 2,
            "reason": "dropped",
            "lighting_type": "ab"[n % 2],
        }
        for policy in ("pi0", "groot")
        for n in range(30)
    ]
    report = audit.eval(written(tmp_path / "episode_results.jsonl", rows).parent)
    assert [(p.name, p.errors) for p in report.policies] == [("pi0", 0), ("groot", 0)] and report.comparisons[
        0
    ].pairs == 30
    assert {region.summary for region in report.weak_regions} == {"lighting_type is b"}


def test_a_table_has_policies_training_seeds_and_errors(tmp_path):
    log = table(
        tmp_path / "all.csv",
        Policy=[*"aaaabbbb"],
        train_seed=[1, 1, 2, 2] * 2,
        case_id=[*"xy"] * 4,
        done=[1, 0, 1, "nan", 1, 0, 0, 0],
        error=[""] * 7 + ["server gone"],
    )
    a, b = audit.eval(log, map={"outcome": "done"}).policies
    assert (a.rates_by_training_seed, a.error_reasons, b.error_reasons) == (
        [0.5, 1],
        {"unknown": 1},
        {"server gone": 1},
    )


def test_a_result_is_no_factor_and_a_nan_lies_in_no_region(tmp_path):
    x = np.linspace(0, 1, 100)
    log = table(
        tmp_path / "a.csv",
        seed=[7] * 100,
        success=x < 0.6,
        gap=x**2 * (x > 0.6),
        x=np.where(np.arange(100) % 10, x, np.nan),
    )
    report = audit.eval(log, map={"results": "gap"})
    assert [region.summary[:10] for region in report.weak_regions] == ["x is above"] and report.findings == []
    assert "no finite value of x in 10 rollouts" in " ".join(report.caveats)


def cut_off(path):
    cut(path, 0.8)
    return path


BAD = {
    "not valid JSON": lambda at: cut_off(written(at / "log.json", lerobot("0.7"))),
    "is not valid JSON": lambda at: cut_off(
        written(at / "log.jsonl", [{"episode_in_env": 0, "success": True}] * 3)
    ),
    "successes.1: Input should be a valid boolean": lambda at: written(
        at / "log.json", lerobot("0.6", [True, float("nan")])
    ),
    "lists 2 episodes, and its total is 4": lambda at: written(at / "log.json", lerobot("0.6", [True, True])),
    "holds no rollouts": lambda at: written(
        at / "log.json", {"per_task": [], "overall": {"avg_sum_reward": 0}}
    ),
    "no rollout has an outcome": lambda at: table(at / "log.csv", seed=[1, 2], success=["NaN", ""]),
    "line 3: success '0.5' is not an outcome": lambda at: table(
        at / "log.csv", seed=[1, 2], success=[1, 0.5]
    ),
    "it is none of": lambda at: at,
    "does not exist": lambda at: at / "log.json",
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_log_gets_a_message_that_names_it_and_no_number(message, tmp_path):
    result = run("eval", log := BAD[message](tmp_path))
    assert (
        (result.exit_code, result.stdout) == (2, "")
        and message in result.stderr
        and str(log) in result.stderr
    )


def test_a_log_cannot_count_twice(tmp_path):
    log = table(tmp_path / "a.csv", success=WINS)
    with pytest.raises(audit.AuditError, match="given twice"):
        audit.eval({"a": [log, log]})
