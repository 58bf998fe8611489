import json

import pytest

from dr_audit.audit.analyses.splits import SplitOptions, resolve_split
from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.foundation.errors import AuditError
from dr_audit.audit.foundation.index_lists import format_ranges, parse_ranges
from support import DATA, FIXTURES, INFO, edit_json, edit_rows, run
from support.synthetic import trajectories, write_dataset

L11 = FIXTURES / "l11_banana_dr"


@pytest.fixture(scope="module")
def catalog():
    return open_catalog(L11)


def sides(catalog, **options):
    return {name: sorted(own) for name, own in resolve_split(catalog, SplitOptions(**options)).sides.items()}


@pytest.mark.parametrize(
    "text", ["0:2,3", "0, 1, 3", "[0,1,3]", " :2 3: ", "０：２，３", "3,0 : 2,1,", "0-1, 3", "0 – 1,3-3"]
)
def test_lists_as_people_type_them(catalog, text):
    assert sides(catalog, train=text) == {"train": [0, 1, 3], "eval": [2]}


def test_ranges_round_trip():
    assert [n for part in parse_ranges(format_ranges([7, 0, 1, 2]), "list") for n in part] == [0, 1, 2, 7]


def test_both_sides_may_leave_episodes_unused(catalog):
    assert sides(catalog, train="0", eval="3") == {"train": [0], "eval": [3]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eval": "4"}, "no episode 4"),
        ({"eval": "2:99999999999999"}, "no episode 4"),
        ({"eval": "1..3"}, "cannot read '1..3'"),
        ({"eval": "2-1"}, "runs backwards"),
        ({"eval": "3:1"}, "runs backwards"),
        ({"eval": "2:2"}, "eval side of the split has no episodes"),
        ({"eval": "0:4"}, "train side of the split has no episodes"),
        ({"eval": "1", "eval_split": 0.5}, "give only one"),
        ({"eval_split": 0.0}, "between 0 and 1"),
        ({"eval_split": float("nan")}, "between 0 and 1"),
        ({"claim": "held-out"}, "no split to test the claim on"),
        ({"eval_seeds": "5:5"}, "names no seeds"),
        ({"eval_seeds": "1000:"}, "cannot read"),
        ({"eval": "1", "group": "colour"}, "neither a recorded group nor a column"),
        ({"eval": "1", "hold_out": "frction > 1"}, "--hold-out"),
        ({"eval": "1", "hold_out": "true) OR (true"}, "not a SQL expression"),
        ({"eval": "1", "hold_out": "seed > 1", "claim": "ood"}, "goes with --claim held-out"),
    ],
)
def test_sides_in_doubt_are_refused(catalog, options, message):
    with pytest.raises(AuditError, match=message):
        resolve_split(catalog, SplitOptions(**options))


def test_the_default_claim_follows_the_dataset(catalog, tmp_path):
    write_dataset(tmp_path, trajectories(2))
    assert resolve_split(catalog, SplitOptions()) is None
    assert resolve_split(catalog, SplitOptions(eval="1")).claim == "held-out"
    assert resolve_split(open_catalog(tmp_path), SplitOptions(eval="1")).claim == "in-distribution"


def test_declared_splits_need_one_named_train(l11):
    with edit_json(l11 / INFO) as info:
        info["splits"] = {"a": "0:2", "b": "2:4"}
    assert run("check", l11).exit_code == 2
    assert sides(open_catalog(l11), eval="3")["train"] == [0, 1, 2]


def test_eval_split_takes_the_last_of_each_task(tmp_path):
    write_dataset(tmp_path, trajectories(7), tasks=("a", "b"))
    assert sides(open_catalog(tmp_path), eval_split=0.3)["eval"] == [4, 5, 6]


def test_a_train_config_is_followed_in_its_order(catalog, tmp_path):
    config = tmp_path / "train_config.json"
    config.write_text(
        json.dumps({"dataset": {"episodes": [3, 2, 1, 0], "exclude_episodes": [2], "eval_split": 0.3}})
    )
    assert sides(catalog, train_config=config) == {"train": [1, 3], "eval": [0]}
    config.write_text(json.dumps({"dataset": {"eval_split": 0.0}}))
    with pytest.raises(AuditError, match="holds nothing out"):
        sides(catalog, train_config=config)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_split_file_reads_the_same_however_it_was_saved(catalog, tmp_path, encoding, newline):
    text = json.dumps({"train": [0, 2.0], "eval": "1,3", "claim": "in-distribution"}, indent="\t")
    (tmp_path / "split.json").write_text(text + "\n\n", encoding=encoding, newline=newline)
    split = resolve_split(catalog, SplitOptions(split=tmp_path / "split.json"))
    assert (split.train, split.sides["eval"], split.claim) == ({0, 2}, {1, 3}, "in-distribution")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"train": [0, 1],}', "not valid JSON"),
        ('{"train": [0], "evals": [1]}', "evals: unknown key"),
        ('{"train": [0.5]}', "train"),
        ('{"train": [true]}', "train"),
        ('{"train": [-1]}', "cannot read '-1'"),
        ('{"train": [0], "claim": "heldout"}', "claim"),
        ('{"train": [0], "format_version": 2}', "format_version"),
        ("{}", "neither train nor eval"),
        ("[0, 1]", "JSON object"),
    ],
)
def test_a_bad_split_file_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "split.json").write_text(text)
    result = run("check", L11, "--split", tmp_path / "split.json")
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_split_file_goes_stale_when_the_episodes_change(l11, tmp_path):
    run("split", l11, "--output", tmp_path / "split.json")
    with edit_rows(l11 / DATA) as rows:
        rows[0]["action"][0] += 1
    result = run("check", l11, "--split", tmp_path / "split.json")
    assert (result.exit_code, "is stale" in result.stderr) == (2, True)
