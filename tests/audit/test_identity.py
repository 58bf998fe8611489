import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dr_audit.audit.sources.dataset import open_dataset
from dr_audit.audit.sources.digests import TableDigest
from dr_audit.audit.sources.fingerprint import changed_parts, dataset_fingerprint
from support import (
    DATA,
    EPISODES,
    FIXTURES,
    INFO,
    SIDECAR,
    WORLD,
    cut,
    edit_json,
    edit_rows,
    run,
    run_json,
    video,
)
from support.synthetic import randomized_dataset

# Users keep fingerprints in their CI settings, so this one must never change.
L11 = "1691e5f4ce1f5e6f124fe3f841205473736a623caa606f778d50d37dde60a8cf"


def fingerprint(root):
    return dataset_fingerprint(open_dataset(root))


def test_show_prints_it_wherever_the_dataset_is(l11):
    assert run_json("show", l11)["fingerprint"] == L11
    assert L11 in run("show", FIXTURES / "l11_banana_dr").stdout


def test_saving_files_again_and_adding_others_changes_nothing(l11):
    sidecar = json.dumps(json.loads((l11 / SIDECAR).read_text()), indent=4, sort_keys=True)
    (l11 / SIDECAR).write_text(sidecar.replace("2.0,", "2,"), "utf-16", newline="\r\n")
    for path in (DATA, EPISODES):
        pq.write_table(pq.read_table(l11 / path), l11 / path, compression="gzip", row_group_size=7)
    for name in ("README.md", "meta/labels.json", "data/chunk-000/._file-000.parquet"):
        (l11 / name).write_text("{}")
    assert fingerprint(l11) == L11


def test_each_part_is_covered(l11):
    with edit_rows(l11 / DATA) as rows:
        rows[50]["action"][3] += 1e-6
    assert changed_parts(L11, fingerprint(l11)) == ["rows"]
    cut(l11 / video(WORLD), 0.999)
    assert changed_parts(L11, fingerprint(l11)) == ["rows", "videos"]
    with edit_json(l11 / SIDECAR) as sidecar:
        sidecar["attempts"][0]["runtime_seed"] += 1
    with edit_json(l11 / INFO) as info:
        info["features"]["action"]["names"].reverse()
    assert changed_parts(L11, fingerprint(l11)) == ["rows", "videos", "provenance", "metadata"]


def test_recorded_provenance_is_covered_and_may_be_compressed_again(tmp_path):
    before = fingerprint(randomized_dataset(tmp_path))
    for path in tmp_path.glob("meta/provenance/*/*"):
        pq.write_table(pq.read_table(path), path, compression="none", row_group_size=3)
    assert fingerprint(tmp_path) == before
    with edit_rows(tmp_path / "meta/provenance/run-0/draws.parquet") as draws:
        draws[3]["value"] = None
    assert changed_parts(before, fingerprint(tmp_path)) == ["provenance"]


KIND = pa.struct(
    {"text": pa.string(), "numbers": pa.list_(pa.int8()), "map": pa.map_(pa.string(), pa.bool_())}
)
CELLS = st.lists(
    st.none()
    | st.fixed_dictionaries(
        {
            "text": st.none() | st.text("ab", max_size=2),
            "numbers": st.none() | st.lists(st.none() | st.integers(0, 1), max_size=2),
            "map": st.lists(st.tuples(st.just("k"), st.booleans()), max_size=1),
        }
    ),
    max_size=6,
)


@given(CELLS, CELLS, st.integers(1, 4))
def test_a_digest_depends_on_the_values_alone(first, second, rows):
    def digest(cells, size):
        total = TableDigest()
        for batch in pa.table({"column": pa.array(cells, KIND)}).to_batches(size):
            total.add(batch)
        return total.hexdigest()

    assert digest(first + second, rows) == digest(first + second, 100)
    assert (digest(first + second, rows) == digest(second + first, rows)) == (
        first + second == second + first
    )


def test_check_pins_it(l11):
    assert run("check", l11, "--quick", "--expect", f" {L11.upper()}\n").exit_code == 0
    cut(l11 / video(WORLD), 0.999)
    report = run_json("check", l11, "--quick", "--expect", L11)
    assert [(f["rule"], f["message"][-10:]) for f in report["findings"]] == [
        ("fingerprint-changed", "its videos")
    ]
    assert report["exit_status"] == 1


def test_the_settings_file_pins_it(l11, tmp_path):
    (tmp_path / "dr-audit.toml").write_text(f'expect = "{"0" * 64}"')
    assert run("check", l11, "--quick", "--config", tmp_path / "dr-audit.toml").exit_code == 1


@pytest.mark.parametrize("typed", ["", L11[:20], "z" * 64])
def test_what_is_no_fingerprint_is_bad_usage(l11, typed):
    result = run("check", l11, "--expect", typed)
    assert result.exit_code == 2 and "64 hex digits" in result.stderr
