"""Booleans and appearance groups are shown by their names, and nothing is drawn that cannot be judged."""

import numpy as np

from dr_audit.recorder import Param, Recorder
from dr_audit.schemas import Choice
from support import SAMPLES, run, run_json
from support.draws import drawn, write_draws


def test_a_boolean_choice_reads_as_true_and_false_and_an_index_as_numbers(tmp_path):
    envs = np.arange(60)
    choices = {"wet": [False, True], "gear": [0, 1]}
    parameters = [Param(name, "physics", Choice(options=options)) for name, options in choices.items()]
    with Recorder(tmp_path, parameters) as recorder:
        recorder.batch.start(envs, seed=envs, draws={"wet": envs % 2 == 1, "gear": envs // 2 % 2})
        recorder.batch.end(envs, success=envs % 2 == 0)
    axes = run_json("coverage", tmp_path, "--by", "wet", "--by", "gear")["axes"]
    assert [[each["label"] for each in axis["bins"]] for axis in axes] == [["false", "true"], ["0", "1"]]
    assert "wet true one of false, true" in " ".join(run("show", tmp_path, "--attempt", 1).stdout.split())
    assert "Attempts fail when wet is true." in run("triage", tmp_path).stdout
    assert Choice(options=[0, 1]).model_dump() == {"kind": "choice", "options": [0, 1], "weights": None}


def test_groups_go_by_the_names_that_were_drawn_for_them(tmp_path):
    table = drawn(None, Choice(options=["oak", "slate"]), label=["oak", "slate"] * 6, category="appearance")
    write_draws(tmp_path, {"table": table})
    (axis,) = run_json("coverage", tmp_path, "--by", "appearance")["axes"]
    assert [each["label"] for each in axis["bins"]] == ["0 oak", "1 slate"]
    assert "1 slate" in run("triage", tmp_path).stdout


def test_no_yield_is_listed_for_groups_of_one(tmp_path):
    write_draws(tmp_path, {"tint": drawn(np.linspace(0.7, 1.3, 12), category="appearance")})
    assert run_json("triage", tmp_path)["tables"] == []


def test_triage_draws_no_effect_of_what_it_cannot_judge():
    text = run("triage", SAMPLES / "demo").stdout
    assert "too few to judge" in text and "object_poses" in text
    assert "table_color" not in text and "object_colors" not in text
