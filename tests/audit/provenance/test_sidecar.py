"""The course's sidecar: every variant that its recorder writes, bad values, and how editors save it."""

import json

import pytest

from dr_audit.audit.catalog import open_catalog
from dr_audit.audit.sources.provenance.sidecar import read_sidecar
from support import LFS_POINTER, SIDECAR, cut, edit_json, run
from support.audits import alarms, only
from support.draws import course_dataset


@pytest.fixture
def course(tmp_path):
    """Attempts 1 and 4 of 8 failed."""
    return course_dataset(tmp_path)


def test_the_lab_dataset(l11):
    (row,) = open_catalog(l11).rows("FROM episodes WHERE episode_index = 2")
    assert (row["attempt_index"], row["seed"], row["appearance"], row["appearance_seed"]) == (
        2,
        1102,
        1,
        1101,
    )
    assert row["friction_ratio"] == pytest.approx(0.8826, abs=1e-4)
    assert {"mass_ratios.011_banana", "world_camera_pose.lookat.z"} <= row.keys()


@pytest.mark.parametrize(
    ("variant", "groups", "frictions"),
    [
        ({}, 3, 8),
        ({"appearance": False}, 0, 8),
        ({"runtime": False}, 3, 0),
        ({"jitter": 0}, 3, 8),
        ({"picks": 3}, 3, 8),
        ({"optional": False}, 3, 8),
        ({"seed": 2**64 - 9}, 3, 8),
    ],
    ids=str,
)
def test_a_variant_is_read_and_clean(tmp_path, variant, groups, frictions):
    catalog = open_catalog(course_dataset(tmp_path, **variant))
    assert catalog.column("SELECT attempt FROM episodes") == [0, 2, 3, 5, 6, 7]
    assert catalog.value("SELECT min(seed) FROM attempts") == variant.get("seed", 1100)
    assert catalog.value("SELECT count(DISTINCT appearance) FROM attempts") == groups
    assert catalog.value("SELECT count(*) FROM draws WHERE parameter = 'friction_ratio'") == frictions
    assert alarms(tmp_path) == []


@pytest.mark.parametrize(
    "empty", [{}, {"friction_ratio": None, "mass_ratios": {}, "world_camera_pose": None}]
)
def test_with_runtime_off_the_draws_may_be_empty(tmp_path, empty):
    with edit_json(course_dataset(tmp_path, runtime=False) / SIDECAR) as sidecar:
        for attempt in sidecar["attempts"]:
            attempt["actual"] = empty
    assert alarms(tmp_path) == []


def test_a_range_of_one_value_is_a_constant(course):
    with edit_json(course / SIDECAR) as sidecar:
        sidecar["requested"]["runtime"]["friction_ratio_range"] = [1, 1]
        for attempt in sidecar["attempts"]:
            attempt["actual"]["friction_ratio"] = 1.0
    assert alarms(course) == []


def test_a_kept_failure_takes_an_episode_but_no_place_in_its_group(tmp_path):
    catalog = open_catalog(course_dataset(tmp_path, keep_failures=True))
    assert catalog.column("SELECT appearance FROM episodes") == [0, 0, 0, 1, 1, 1, 2, 2]
    assert catalog.column("SELECT episode_index FROM episodes WHERE outcome = 'failure'") == [1, 4]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: f"\n\n{text.replace('  ', chr(9))}  \n\n".encode(),
        lambda text: json.dumps(json.loads(text), sort_keys=False, separators=",:").encode(),
        lambda text: json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1]))).encode(),
        lambda text: text.replace('"fov_jitter_deg": 2.0', '"fov_jitter_deg": 2').encode(),
        lambda text: text.replace('"frame_count": 33', '"frame_count": 33.0').encode(),
    ],
    ids=["BOM", "UTF-16", "UTF-16 BE", "CRLF", "tabs", "one line", "key order", "2 for 2.0", "33.0 for 33"],
)
def test_it_is_the_same_run_however_it_was_saved(l11, save):
    before, content = read_sidecar(l11), (l11 / SIDECAR).read_bytes()
    (l11 / SIDECAR).write_bytes(save(content.decode()))
    assert (l11 / SIDECAR).read_bytes() != content
    assert read_sidecar(l11) == before


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("friction_ratio", float("nan")),
        ("friction_ratio", "high"),
        ("friction_ratio", True),
        ("friction_ratio", 10**400),
        ("runtime_seed", -1),
        ("runtime_seed", 2**64),
        ("runtime_seed", None),
        ("appearance_seed", "x"),
        ("appearance_domain_index", 0.5),
        ("success", "perhaps"),
        ("committed", False),
        ("committed_episode_index", None),
        ("frame_count", []),
        ("attempt_index", 2),
        ("attempt_index", "three"),
        ("actual", 7),
    ],
    ids=lambda each: str(each)[:24],
)
def test_a_bad_value_is_a_finding_on_its_attempt(course, key, value):
    with edit_json(course / SIDECAR) as sidecar:
        attempt = sidecar["attempts"][3]
        (attempt if key in attempt else attempt["actual"])[key] = value
    finding = only("provenance-bad-value", course)
    assert (finding.attempts, key in finding.message) == ([3], True)
    assert open_catalog(course).value("SELECT seed FROM episodes WHERE episode_index = 5") == 1107


def test_an_entry_that_is_no_object(course):
    with edit_json(course / SIDECAR) as sidecar:
        sidecar["attempts"][1] = "lost"
    assert only("provenance-bad-value", course).attempts == [1]


def test_a_bad_setting_costs_only_itself(course):
    with edit_json(course / SIDECAR) as sidecar:
        sidecar["requested"]["runtime"]["mass_ratio_range"] = [1.2, 0.8]
    assert "mass_ratio_range" in only("provenance-bad-value", course).message
    assert open_catalog(course).value("SELECT low FROM parameters WHERE name = 'friction_ratio'") == 0.7


@pytest.mark.parametrize(
    ("part", "key"), [("summary", "failed_attempts"), ("requested", "successful_episodes")]
)
def test_a_summary_that_does_not_add_up(course, part, key):
    with edit_json(course / SIDECAR) as sidecar:
        sidecar[part][key] += 1
    only("provenance-summary", course)


@pytest.mark.parametrize("content", [None, "", "[]", '{"schema_version": 1}', LFS_POINTER])
def test_a_file_that_cannot_be_read_is_a_finding(course, content):
    cut(course / SIDECAR) if content is None else (course / SIDECAR).write_text(content)
    assert only("provenance-unreadable", course).files == [SIDECAR]


def test_an_unknown_version_is_refused(course):
    with edit_json(course / SIDECAR) as sidecar:
        sidecar["schema_version"] = 2
    result = run("check", course)
    assert (result.exit_code, "schema_version 2" in result.stderr) == (2, True)
