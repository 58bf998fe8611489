import csv
import subprocess
import sys

import numpy as np
import pytest
from pytest import approx

from dr_audit.audit.analyses.triage import (
    TriageReport,
    scatter,
    selection_of,
    success_by_bin,
    triage,
    yield_tables,
)
from dr_audit.audit.catalog import open_catalog
from dr_audit.schemas import Bucket, Choice, Constant, LogUniform, Mixture, Normal, Stage, Uniform
from support import FIXTURES, SAMPLES, failures, run, run_json
from support.audits import findings_of
from support.synthetic import kept, trajectories, write_dataset, write_provenance

HEAVY, MASS = FIXTURES / "heavy_banana", "mass_ratios.011_banana"


def test_heavy_bananas_are_blamed_and_nothing_else():
    report = run_json("triage", HEAVY)
    (driver,) = report["drivers"]
    assert (driver["parameter"], driver["fails"], driver["threshold"]) == (
        MASS,
        "above",
        approx(2.2, abs=0.05),
    )
    wilson = {
        "count": 16,
        "total": 26,
        "rate": 16 / 26,
        "low": 0.4253,
        "high": 0.7757,
        "interval": "95% Wilson",
    }
    assert report["yield"] == approx(wilson, abs=1e-4)
    gap = report["selection"][0]["unkept"][0]
    assert (gap["low"], gap["high"], gap["attempts"]) == (approx(2.1676, abs=1e-4), 3.5, 8)
    assert report["collect_again"][0]["ranges"] == {MASS: [[driver["threshold"], 3.5]]}
    assert report == run_json("triage", HEAVY)


def test_the_cause_is_the_first_line():
    assert run("triage", HEAVY).stdout.startswith(f"Attempts fail when {MASS} is above 2.19.\n")


def test_a_run_without_failures_says_so_and_one_without_provenance_is_refused():
    assert run("triage", FIXTURES / "l11_banana_dr").stdout.startswith("No attempt failed.")
    result = run("triage", FIXTURES / "depth_ramp")
    assert (result.exit_code, "no provenance" in result.stderr) == (2, True)


@pytest.mark.parametrize("root", [HEAVY, SAMPLES / "pusht"])
def test_each_row_and_bin_is_a_filter_on_its_attempts(root):
    catalog = open_catalog(root)

    def selected(condition):
        return catalog.value(f"SELECT count(*) FROM attempts WHERE {catalog.user_expression(condition)}")

    (table, *_), parameter = yield_tables(catalog), catalog.parameters[2]
    of_failures = table.measures == "share of failures"
    assert [selected(row.condition) for row in table.rows] == [
        r.share.count if of_failures else r.share.total for r in table.rows
    ]
    bins = success_by_bin(catalog, parameter)
    assert [selected(each.condition) for each in bins] == [each.success.total for each in bins]
    points = scatter(catalog, parameter, catalog.parameters[1])
    assert sum(point.succeeded for point in points) == sum(each.success.count for each in bins) > 0


def test_weights_restore_the_attempted_mean(tmp_path):
    rng = np.random.default_rng(0)
    mass = rng.random(1500)
    succeeded = rng.random(1500) > 0.85 * mass
    fingerprints = write_dataset(tmp_path / "d", trajectories(succeeded.sum(), length=2, width=2))
    episodes = iter(range(len(fingerprints)))
    ends = [kept(next(episodes), fingerprints) if good else {"outcome": "failure"} for good in succeeded]
    write_provenance(
        tmp_path / "d", [end | {"draws": {"mass": m}} for end, m in zip(ends, mass, strict=True)]
    )
    report = run_json("triage", tmp_path / "d", "--weights", tmp_path / "w.csv")
    weights = [float(row["weight"]) for row in csv.DictReader((tmp_path / "w.csv").read_text().splitlines())]
    assert mass[succeeded].mean() < mass.mean() - 0.1
    assert (np.average(mass[succeeded], weights=weights), np.mean(weights)) == (
        approx(mass.mean(), abs=0.01),
        approx(1),
    )
    assert report["reweighting"]["unsupported_share"] == 0


def test_weights_admit_what_they_cannot_restore():
    assert triage(open_catalog(HEAVY)).report.reweighting.unsupported_share == approx(8 / 26)


STILL_OR_MOVING = [
    Bucket(name="still", weight=1, distribution=Constant(value=0)),
    Bucket(name="moving", weight=1, distribution=Uniform(low=0, high=4)),
]
STAGES = [Stage(name="early", distribution=Uniform(low=0, high=2))]


@pytest.mark.parametrize(
    ("declared", "shares"),
    [
        ({"distribution": LogUniform(low=0.1, high=10)}, [0.5, 0.5]),
        ({"distribution": Mixture(buckets=STILL_OR_MOVING)}, [0.75, 0.25]),
        ({"distribution": Choice(options=[1, 2], weights=[1, 3])}, [0.25, 0.75]),
        ({"distribution": Uniform(low=0, high=4), "stages": STAGES}, [0.75, 0.25]),
        ({}, [None, None]),
    ],
)
def test_requested_shares_follow_the_declaration(tmp_path, declared, shares):
    write_provenance(
        tmp_path, [{"draws": {"x": 1}, "stage": "early"}, {"draws": {"x": 2}}], [{"name": "x"} | declared]
    )
    catalog = open_catalog(tmp_path)
    assert [each.requested for each in selection_of(catalog, catalog.parameters[0], 2).bins] == approx(shares)


def test_a_datasets_text_stays_text(tmp_path):
    name, reason = 'it\'s "x" [red]$y', "\x1b[2J[/]"
    attempts = [
        {
            "draws": {name: "a'b" if i % 2 else "c"},
            "outcome": "failure" if i % 2 else "success",
            "failure_reason": reason,
        }
        for i in range(30)
    ]
    write_provenance(tmp_path, attempts)
    text = run("triage", tmp_path).stdout
    assert f"Attempts fail when {name} is a'b." in text and "\x1b" not in text


def test_check_warns_of_the_selection_effect():
    (finding,) = findings_of("selection-effect", HEAVY)
    assert (finding.severity, MASS in finding.message) == ("warning", True)


@pytest.mark.parametrize("scenario", [*failures.WITHOUT_CAUSE, failures.band, failures.category])
def test_check_warns_only_where_failures_have_a_cause(tmp_path, scenario):
    made = failures.simulate(scenario, size=300, parameters=8)
    assert bool(findings_of("selection-effect", made.write(tmp_path))) == bool(made.causes)


def test_failures_that_were_kept_select_nothing(tmp_path):
    failures.simulate(failures.sharp_threshold, parameters=4).write(tmp_path, episode_status=["saved"] * 100)
    assert not findings_of("selection-effect", tmp_path)


def test_check_does_not_load_the_statistics_library():
    script = (
        "import sys; from dr_audit.audit.cli import main\n"
        f"try: main(['check', {str(HEAVY)!r}, '--quick'])\n"
        "except SystemExit: print('scipy.stats' in sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "selection-effect" in printed and printed.endswith("False\n")


def test_an_episode_that_a_merge_repeats_is_one_attempt(tmp_path):
    paths = list(trajectories(3, 5))
    fingerprints = write_dataset(original := tmp_path / "original", paths)
    write_provenance(original, [{"outcome": "failure"}, *(kept(i, fingerprints) for i in range(3))])
    write_dataset(merged := tmp_path / "merged", paths + paths)
    assert run("relink", merged, "--from", original).exit_code == 0
    result = triage(open_catalog(merged))
    assert (result.report.success.count, result.report.success.total) == (3, 4)
    assert (result.report.outcomes, result.weights["weight"].to_pylist()) == (
        {"success": 3, "failure": 1},
        [1] * 6,
    )


@pytest.mark.parametrize("root", [HEAVY, SAMPLES / "demo", SAMPLES / "pusht"], ids=lambda root: root.name)
def test_the_document_parses_its_own_json(root):
    printed = run("triage", root, "--format", "json").stdout
    assert TriageReport.model_validate_json(printed) == triage(open_catalog(root)).report


@pytest.mark.parametrize(
    "declared",
    [
        Uniform(low=-1.7e308, high=1.7e308),
        Uniform(low=1e308, high=1.7e308),
        LogUniform(low=1e-308, high=1.7e308),
        Normal(mean=1e308, std=1.7e308),
        Choice(options=[1e308, 1.7e308], weights=[1e308, 1e308]),
        Mixture(
            buckets=[
                Bucket(name=name, weight=weight, distribution=Uniform(low=0, high=1.7e308))
                for name, weight in {"a": 1.7e308, "b": 1.7e308, "c": 1e-308}.items()
            ]
        ),
    ],
    ids=lambda declared: declared.kind,
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_ranges_and_weights_near_the_largest_number_are_triaged(tmp_path, declared):
    made = failures.simulate(failures.soft_threshold, size=300, parameters=4)
    low, high = declared.bounds() or (-1e308, 1e308)
    made.draws["p3"] = low * (1 - made[3]) + high * made[3]
    report = triage(open_catalog(made.write(tmp_path, declared={"p3": declared}))).report
    assert [driver.parameter for driver in report.drivers] == ["p3"]
    requested = sum(each.requested for each in report.selection[0].bins)
    assert requested == approx(0.38 if declared.kind == "normal" else 1, abs=0.01)
    assert "Infinity" not in report.model_dump_json()


def test_a_condition_on_the_task_can_be_pasted_where_a_parameter_has_its_name(tmp_path):
    made = failures.collection(parameters=1)
    made.fail(np.arange(100) % 2)
    made.draws |= {"task": np.full(100, 0.5), "outcome": made[0]}
    columns = {"task": np.where(made.failed, "stack", "lift"), "failure_reason": ["slip"] * 100}
    catalog = open_catalog(made.write(tmp_path, **columns))
    report = triage(catalog).report
    for condition in (report.drivers[0].condition, report.tables[0].rows[0].condition):
        assert (
            catalog.value(f"SELECT count(*) FROM attempts WHERE {catalog.user_expression(condition)}") == 50
        )
