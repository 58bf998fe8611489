"""Arrays of draws with more elements than are analysed one by one."""

import json

import numpy as np
import pytest

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.foundation import limits
from dr_audit.recorder import Choice, Param, Recorder, Uniform
from support import run
from support.audits import alarms, only
from support.draws import drawn, write_draws
from support.tui import opened, screen_text

HEIGHT = Param("height", "geometry", Uniform(low=0, high=1), unit="m")


def record(root, fields, parameter=HEIGHT, read_back=None, success=True):
    with Recorder(root, [parameter]) as recorder:
        recorder.batch.log(
            range(len(fields)),
            seed=np.arange(len(fields)),
            draws={"height": fields},
            read_back=None if read_back is None else {"height": read_back},
            success=success,
        )
    return root


def terrain(attempts=12, side=17):
    return np.random.default_rng(0).random((attempts, side, side))


async def test_a_50_by_50_height_field_opens_everywhere(tmp_path):
    record(tmp_path, fields := terrain(side=50))
    catalog = open_catalog(tmp_path)
    assert catalog.value("SELECT count(*) FROM draws") == fields.size
    assert catalog.column("SELECT value FROM draws WHERE parameter = 'height.49.7'") == list(fields[:, 49, 7])
    for name in ("mean", "std", "min", "max"):
        expected = getattr(fields, name)(axis=(1, 2))
        assert catalog.column(f'SELECT "height.{name}" FROM attempts') == pytest.approx(expected)
    assert "2,500 elements, uniform 0 to 1" in run("show", tmp_path).output
    assert f"{fields[3].mean():.4g}" in run("show", tmp_path, "--attempt", 3).output
    assert alarms(tmp_path) == []
    async with opened(tmp_path) as pilot:
        assert "height.mean" in screen_text(pilot)


def test_triage_finds_that_rough_ground_fails(tmp_path):
    roughness = np.random.default_rng(1).random(120)
    record(tmp_path, 0.5 + (terrain(120) - 0.5) * roughness[:, None, None], success=roughness < 0.6)
    drivers = json.loads(run("triage", tmp_path, "--format", "json").stdout)["drivers"]
    assert drivers[0]["parameter"] in ("height.std", "height.min", "height.max")


@pytest.mark.parametrize(("value", "rule"), [(1.5, "draw-out-of-range"), (np.nan, "draw-not-finite")])
def test_one_wrong_element_is_found(tmp_path, value, rule):
    fields = terrain()
    fields[5, 9, 3] = value
    assert only(rule, record(tmp_path, fields)).attempts == [5]


def test_a_field_that_was_applied_transposed_is_found(tmp_path):
    fields = terrain()
    assert alarms(record(tmp_path / "right", fields, read_back=fields)) == []
    only("read-back-differs", record(tmp_path / "wrong", fields, read_back=fields.transpose(0, 2, 1)))


def test_one_field_in_every_attempt_is_found(tmp_path):
    with Recorder(tmp_path, [HEIGHT]) as recorder:
        for seed in range(12):
            recorder.attempt(seed, {"height": terrain(1)[0]}).succeed()
    only("draw-constant", tmp_path)


def test_a_mistake_in_every_element_is_one_problem(tmp_path):
    with Recorder(tmp_path, [HEIGHT]) as recorder:
        recorder.attempt(0, {"height": terrain(1)[0] + 2, "other": terrain(1)[0]}).succeed()
    assert [problem.endswith("(and 288 more like it)") for problem in recorder.problems] == [True, True]


def test_neighbours_that_are_alike_raise_no_alarm(tmp_path):
    assert alarms(record(tmp_path, (terrain(60, 1) + np.linspace(0, 0.1, 400).reshape(20, 20)) % 1)) == []


def test_an_array_of_names_is_counted_and_checked(tmp_path):
    tiles = np.random.default_rng(0).choice(["mud", "ice"], (12, 300))
    tiles[4, 200] = "tar"
    record(tmp_path, tiles, Param("height", "geometry", Choice(options=["mud", "ice"])))
    assert open_catalog(tmp_path).column('SELECT "height.distinct" FROM attempts') == [2] * 4 + [3] + [2] * 7
    assert only("draw-out-of-range", tmp_path).attempts == [4]


def test_a_smaller_array_keeps_a_column_for_each_element(tmp_path):
    catalog = open_catalog(record(tmp_path, terrain(2, 16)))
    assert [parameter.name for parameter in catalog.parameters][-1] == "height.15.15"


def test_parameters_past_the_last_column_open_and_are_said_to_be_unchecked(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "COLUMNS", 3)
    write_draws(tmp_path, {name: drawn([0.8, 1.2]) for name in "edcba"})
    catalog = open_catalog(tmp_path)
    assert [parameter.name for parameter in catalog.parameters] == [*"edc"]
    assert catalog.column("SELECT c FROM attempts") == [0.8, 1.2]
    assert catalog.value("SELECT count(*) FROM draws") == 10
    assert "judged one by one, and not b, a" in run("check", tmp_path, "--format", "json").stdout
    assert run("show", tmp_path, "--attempt", 1).exit_code == 0


def test_a_statistic_is_asked_about_like_any_parameter(tmp_path):
    record(tmp_path, terrain() * np.repeat([0.2, 1], 6)[:, None, None])
    for share, met in (("50%", True), ("60%", False)):
        report = json.loads(
            run("check", tmp_path, "--require", "height.max > 0.5", share, "--format", "json").stdout
        )
        assert met == all("height.max > 0.5" not in finding["message"] for finding in report["findings"])
    assert run("coverage", tmp_path, "--by", "height.mean").exit_code == 0
