import numpy as np
import pytest
from pytest import approx

from dr_audit.audit.analyses.triage import TriageReport, triage
from dr_audit.audit.catalog import open_catalog
from support import failures
from support.synthetic import write_provenance


@pytest.fixture
def report_of(tmp_path):
    def report(scenario, size=400, **columns):
        catalog = open_catalog(
            failures.simulate(scenario, size=size, parameters=8).write(tmp_path, **columns)
        )
        report = triage(catalog).report
        assert TriageReport.model_validate_json(report.model_dump_json(by_alias=True)) == report
        return report

    return report


def sides(report):
    return {driver.parameter: (driver.fails, driver.threshold) for driver in report.drivers}


def test_a_soft_threshold_has_its_side_and_an_interval_around_the_truth(report_of):
    report = report_of(failures.soft_threshold)
    assert sides(report) == {"p3": ("above", approx(0.6, abs=0.06))}
    (driver,) = report.drivers
    assert driver.gradual and driver.threshold_interval.low < 0.6 < driver.threshold_interval.high


@pytest.mark.parametrize("fails_in_band", [True, False])
def test_a_band_has_two_edges_and_no_threshold(report_of, fails_in_band):
    (driver,) = report_of(lambda c: c.fail_where((abs(c[3] - 0.5) < 0.2) == fails_in_band, 3)).drivers
    assert (driver.band, driver.fails_in_band) == (approx((0.3, 0.7), abs=0.03), fails_in_band)
    assert (driver.threshold, driver.fails) == (None, None)
    assert (0.3 < driver.safe_value < 0.7) != fails_in_band


def test_a_category_is_named_and_the_task_that_repeats_it_is_not(report_of):
    tasks = failures.simulate(failures.category, size=400, parameters=8)[3]
    report = report_of(failures.category, task=np.char.add("pick ", tasks))
    assert [(driver.parameter, driver.categories) for driver in report.drivers] == [("p3", ["plum"])]
    assert not report.bystanders


def test_independent_causes_stand_alone_the_stronger_first(report_of):
    report = report_of(lambda c: c.fail_where((c[3] > 0.85) | (c[7] < 0.4), 3, 7))
    assert sides(report) == {"p7": ("below", approx(0.4, abs=0.03)), "p3": ("above", approx(0.85, abs=0.05))}
    assert all(
        d.threshold_interval.low < cut < d.threshold_interval.high
        for d, cut in zip(report.drivers, (0.4, 0.85), strict=True)
    )
    assert [(driver.parameter, driver.partner) for driver in report.drivers] == [("p7", None), ("p3", None)]


def test_the_second_of_a_corner_names_the_first(report_of):
    report = report_of(failures.corner)
    first, second = report.model_dump(by_alias=True)["drivers"]
    assert sides(report) == {"p3": ("above", approx(0.5, abs=0.04)), "p7": ("below", approx(0.5, abs=0.04))}
    assert (first["with"], second["with"], second["reverses"]) == (None, first["parameter"], False)


def test_a_pair_is_found_though_neither_matters_alone(report_of):
    first, second = report_of(failures.opposite_corners).drivers
    assert ({first.parameter, second.parameter}, second.partner, second.reverses) == (
        {"p3", "p7"},
        first.parameter,
        True,
    )
    assert first.failures_inside.rate > 0.8 > 0.2 > first.failures_outside.rate


def test_a_bystander_is_listed_and_not_blamed(report_of):
    report = report_of(failures.bystander)
    assert list(sides(report)) == ["p3"]
    assert [(b.parameter, b.moves_with, b.could_be_the_cause) for b in report.bystanders] == [
        ("p1", "p3", False)
    ]
    assert "p1" not in report.headline


def test_a_twin_that_cannot_be_told_apart_is_admitted(report_of):
    def twins(c):
        c.draws["p5"] = 1 - c[3]
        c.fail_where(c[3] > 0.5, 3)

    report = report_of(twins)
    assert (len(report.drivers), [each.could_be_the_cause for each in report.bystanders]) == (1, [True])
    assert {report.drivers[0].parameter, *report.drivers[0].alternatives} == {"p3", "p5"}
    assert "p3" in report.headline and "p5" in report.headline


def test_many_attempts_of_a_few_builds_are_little_evidence(report_of):
    def unlucky_builds(c):
        c.in_builds(100)
        c.fail_where(c[0] > np.median(c[0]))

    report = report_of(unlucky_builds)
    assert not report.drivers
    assert "built only 4 times" in " ".join(report.caveats)


def test_enough_builds_convict_a_colour(report_of):
    (driver,) = report_of(failures.cause_drawn_at_build).drivers
    assert (driver.parameter, driver.builds, driver.fails) == ("p3", 50, "above")


@pytest.mark.parametrize("marker", ["stage", "level", "step"])
def test_a_curriculum_is_no_cause(report_of, marker):
    number = np.arange(400) if marker == "step" else np.arange(400) // 100
    columns = {} if marker == "stage" else {"stage": [None] * 400, marker: number}
    report = report_of(failures.curriculum, **columns)
    assert not report.drivers
    assert report.bystanders and all(marker in each.moves_with for each in report.bystanders)


def test_crashes_count_as_failures_and_running_attempts_as_nothing(report_of):
    heavy = failures.collection(size=400)[3] > 0.7
    outcomes = np.where(np.arange(400) >= 350, "running", np.where(heavy, "crashed", "success"))
    report = report_of(failures.random_failures, outcome=outcomes)
    assert sides(report) == {"p3": ("above", approx(0.7, abs=0.02))}
    assert (report.success.total, len(report.caveats)) == (350, 2)


def test_missing_and_constant_values_do_no_harm(report_of):
    def patchy(c):
        c.fail_where(c[3] > 0.6, 3)
        c.draws |= {
            "p0": np.ones(c.size),
            "p1": np.full(c.size, np.nan),
            "p2": np.where(c.failed, np.inf, c[2]),
        }
        c.draws["p3"] = np.where(c[4] < 0.3, np.nan, c[3])

    report = report_of(patchy)
    assert (sides(report), report.parameters_tried) == ({"p3": ("above", approx(0.6, abs=0.03))}, 6)


@pytest.mark.parametrize(
    ("outcomes", "conclusion"),
    [
        ("", "no failures"),
        ("ssss", "no failures"),
        ("ffff", "too few"),
        ("ssssssff", "too few"),
        ("sf" * 10, "none found"),
    ],
)
def test_without_evidence_nothing_is_named(tmp_path, outcomes, conclusion):
    attempts = [
        {"outcome": "failure" if o == "f" else "success", "draws": {"x": i}} for i, o in enumerate(outcomes)
    ]
    write_provenance(tmp_path, attempts)
    report = triage(open_catalog(tmp_path)).report
    assert (report.conclusion, report.drivers) == (conclusion, [])


@pytest.mark.parametrize(("rate", "conclusion"), [(0.9, "groups differ"), (0.2, "none found")])
def test_a_bad_build_is_named_though_nothing_recorded_explains_it(report_of, rate, conclusion):
    def one_bad_build(collection):
        collection.build = np.arange(collection.size) // 50
        collection.fail(np.where(collection.build == 2, rate, 0.2))

    report = report_of(one_bad_build)
    assert (report.conclusion, report.drivers) == (conclusion, [])
    assert ("group 2" in report.headline) == (rate > 0.5)


def test_two_causes_that_explain_every_failure_leave_none_elsewhere(report_of):
    def scenario(c):
        c.fail((c[3] > 0.8) | (c[7] < 0.4), 3, 7)

    made = failures.simulate(scenario, size=400, parameters=8)
    report = report_of(scenario, failure_reason=np.where(made[7] < 0.4, "slipped", "tipped"))
    first, second = report.drivers
    slipped, failed = (made[7] < 0.4).sum(), made.failed.sum()
    assert [(d.failures_inside.count, d.failures_inside.total, d.usual_reason) for d in (first, second)] == [
        (slipped, slipped, "slipped"),
        (failed - slipped, failed - slipped, "tipped"),
    ]
    assert {(d.failures_outside.count, d.failures_outside.total) for d in (first, second)} == {
        (0, 400 - failed)
    }
    assert [again.episodes_short for again in report.collect_again] == [slipped, failed - slipped]


def test_an_attempt_without_the_draw_is_neither_inside_nor_elsewhere(report_of):
    def scenario(c):
        c.fail(c[3] > 0.5, 3)
        c[3][:40] = np.nan

    (driver,) = report_of(scenario).drivers
    assert (driver.failures_outside.count, driver.failures_inside.total + driver.failures_outside.total) == (
        0,
        360,
    )
