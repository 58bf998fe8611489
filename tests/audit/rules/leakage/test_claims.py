import pytest

from dr_audit.audit.rules import Audit, all_rules
from dr_audit.audit.rules.verdict import judge, run_rules
from dr_audit.audit.sources.dataset import Dataset
from dr_audit.schemas import Bucket, Choice, Jitter, Mixture, Normal, Uniform
from support import DATA, FIXTURES, SIDECAR, WORLD, cut, edit_json, run, run_json, video
from support.audits import audit_of
from support.leaks import leakage, leaks, recorded
from support.synthetic import trajectories, write_dataset

L11, HEAVY = FIXTURES / "l11_banana_dr", FIXTURES / "heavy_banana"


def pair(tmp_path, trained, train_draws, evaluated, eval_draws):
    """The options for two datasets that draw one parameter."""
    roots = [
        recorded(
            tmp_path / f"side{side}",
            episodes=list(trajectories(len(draws), seed=side)),
            seed=range(10 * side, 10 * side + 9),
            group=[None] * 9,
            draws=[{} if value is None else {"mass": value} for value in draws],
            run={"parameters": [{"name": "mass", "distribution": declared}]},
        )
        for side, (declared, draws) in enumerate([(trained, train_draws), (evaluated, eval_draws)])
    ]
    return {"root": roots[0], "eval_dataset": str(roots[1])}


def between(low, high):
    return Uniform(low=low, high=high)


GAPPED = Mixture(
    buckets=[Bucket(name=str(low), weight=1, distribution=between(low, low + 1)) for low in (0, 2)]
)


@pytest.mark.parametrize(
    ("trained", "train_draws", "eval_draws", "status", "inside"),
    [
        (between(1, 2), [1.4, 1.5], [2.1, 0.5], 0, []),
        (between(1, 2), [1.4, 1.5], [2.1, 1.9, 2.0], 1, [1, 2]),
        (between(1, 2), [1.4, 1.5], [2.1, None], 2, []),
        (None, [1.4, 1.5], [2.1, 2.2], 2, []),
        (Normal(mean=1, std=0.1), [1.0, 1.1], [9.0], 1, [0]),
        (GAPPED, [0.5, 2.5], [1.5, 2.9], 1, [1]),
        (Jitter(half_width=0.1), [1.0, 1.1], [1.25, 1.15], 1, [1]),
        (Choice(options=["light", "heavy"]), ["light", "light"], ["lead", "heavy"], 1, [1]),
    ],
)
def test_ood_needs_a_draw_outside_the_declared_range(
    tmp_path, trained, train_draws, eval_draws, status, inside
):
    report = leakage(**pair(tmp_path, trained, train_draws, None, eval_draws), claim="ood")
    assert report.exit_status == status
    assert [episode for finding in report.findings for episode in finding.eval_episodes] == inside


def test_ood_by_a_range_whose_draws_were_not_recorded_is_unverified(heavy):
    with edit_json(heavy / SIDECAR) as sidecar:
        sidecar["requested"]["appearance"]["table_color_jitter"] = 0.9
    report = leakage(L11, eval_dataset=str(heavy), claim="ood")
    assert (report.exit_status, report.findings) == (2, [])


def test_one_run_has_no_ood_side():
    assert leaks(L11, eval="2,3", claim="ood") == [("ood-unmet", "error", [2, 3])]


@pytest.mark.parametrize(("high", "rules"), [(2, []), (3, ["distribution-differs"])])
def test_in_distribution_needs_the_same_declarations(tmp_path, high, rules):
    findings = leakage(**pair(tmp_path, between(1, 2), [1.4, 1.5], between(1, high), [1.2])).findings
    assert [finding.rule for finding in findings] == rules
    assert all("--claim ood" in finding.remedy for finding in findings)


def test_a_subrange_must_hold_all_of_eval_and_none_of_training():
    options = {"hold_out": "friction_ratio > 1.15"}
    assert leaks(HEAVY, eval="3,10", **options) == []
    assert leaks(HEAVY, eval="3,4", **options) == [("hold-out-unmet", "error", [4, 10])]


def test_a_subrange_that_the_eval_dataset_does_not_record_is_unverified(tmp_path):
    write_dataset(tmp_path, trajectories(2))
    assert leakage(L11, eval_dataset=str(tmp_path), hold_out="friction_ratio > 1.3").exit_status == 2


def test_statistics_that_include_eval_are_noted():
    (finding,) = leakage(L11, eval="2,3").findings
    assert (finding.rule, finding.severity) == ("stats-include-eval", "info")


@pytest.mark.parametrize(
    "damage", [lambda root: cut(root / DATA), lambda root: (root / video(WORLD)).unlink()]
)
def test_damage_to_the_eval_dataset_fails(l11, damage):
    assert run("check", HEAVY, "--eval-dataset", l11).exit_code == 0
    damage(l11)
    report = run_json("check", HEAVY, "--eval-dataset", l11)
    assert report["exit_status"] == 1
    assert {f["rule"] for f in report["findings"] if f["severity"] == "error"} == {"eval-dataset-damaged"}


def test_an_eval_dataset_without_provenance_is_reported_as_any_other(l11):
    (l11 / SIDECAR).unlink()
    options = ("check", HEAVY, "--eval-dataset", l11, "--quick", "--claim", "in-distribution")
    assert run(*options).exit_code == 1
    assert run(*options, "--ignore", "provenance-missing").exit_code == 0


def test_moving_an_episode_reads_nothing_again(monkeypatch):
    rules = [rule for rule in all_rules().values() if "split" in rule.needs]
    first = audit_of(HEAVY, eval="12:")
    assert judge(first, run_rules(first, rules)).exit_status == 0
    monkeypatch.delattr(Dataset, "batches")
    moved = Audit(first.catalog, first.split.moved([0], "eval"))
    report = judge(moved, run_rules(moved, rules))
    assert report.findings[0].rule == "group-leak"
    assert not [skipped for skipped in report.skipped if skipped.blocking]
