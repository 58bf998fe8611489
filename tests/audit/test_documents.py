"""What every document can do: be parsed, be held to its published schema, and be shown."""

import json
import math
import re

import jsonschema
import pytest

from dr_audit import audit
from dr_audit.audit.cli import main
from dr_audit.audit.foundation.document import Document
from pages.json_schemas import documents
from support import FIXTURES, REPOSITORY, SAMPLES, run, run_json, toy
from support.synthetic import kept, trajectories, write_dataset, write_provenance

DEMO, L11 = SAMPLES / "demo", FIXTURES / "l11_banana_dr"
HOSTILE = "<script>x</script>\x1b[2J"

# OURS is a small dataset that may be changed.
PRINTS = {
    "CheckReport": ["check", L11, "--quick", "--eval", "1"],
    "Summary": ["show", DEMO, "--eval", "24:30"],
    "Details": ["show", "OURS", "--episode", 0],
    "TriageReport": ["triage", DEMO],
    "CoverageReport": ["coverage", DEMO, "--by", "friction_ratio", "--eval", "24:30"],
    "CollectionPlan": ["plan", DEMO, "--episodes", 5, "--output", "plan.json"],
    "EvalReport": ["eval", DEMO, L11, "--trained-on", DEMO],
    "Diff": ["diff", DEMO, L11, "--quick"],
    "SavedSplit": ["split", "OURS", "--output", "split.json", "--claim", "in-distribution"],
    "Explanations": ["explain"],
    "ImportReport": ["import", "new", "--from", DEMO / "meta/tasks.parquet"],
    "RelinkReport": ["relink", "OURS", "--dry-run"],
    "EditReport": ["edit", "OURS", "--", "sh", "-c", "rm -r OURS/meta/provenance"],
    "RepairReport": ["repair", "OURS", "--dry-run"],
    "ReplayReport": ["replay", "lifts", "--attempt", 0, "--set", "mass=1"],
}


@pytest.fixture
def ours(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fingerprints = write_dataset(root := tmp_path / "OURS", trajectories(4))
    odd = {"draws": {"a": math.nan, "b": -math.inf, "c": 1.5, "d": "1.5", HOSTILE: HOSTILE}}
    write_provenance(root, [kept(i, fingerprints) | odd | {"metrics": {"gap": math.inf}} for i in range(4)])
    return root


def validate(name, text):
    schema = json.loads((REPOSITORY / f"docs/reference/schemas/{name}.json").read_text())
    jsonschema.validate(json.loads(text, parse_constant=pytest.fail), schema)


def test_every_document_is_public_and_tried_here():
    for name in main.list_commands(None):
        main.get_command(None, name)
    kinds = documents()
    assert {sub for kind in (Document, *kinds) for sub in kind.__subclasses__()} == set(kinds)
    assert {kind.__name__ for kind in kinds} == PRINTS.keys()


@pytest.mark.parametrize("name", PRINTS)
def test_what_a_command_prints_fits_its_schema_and_parses(name, ours, monkeypatch):
    command, *arguments = PRINTS[name]
    if command == "replay":
        monkeypatch.syspath_prepend(toy.install(ours.parent / "site"))
        with toy.recording(ours.parent / "lifts") as recorder:
            toy.lift(recorder, {"mass": 3.0, "friction": 1.0, "start": 0.0, "block": "red"}, 0)
    printed = run(command, "--format", "json", *arguments).stdout
    validate(name, printed)
    document = getattr(audit, name).model_validate_json(printed)
    assert json.loads(document.model_dump_json()) == json.loads(printed)
    assert len(repr(document)) < 1000 and len(str(document)) < 1000
    assert "<table>" in document._repr_html_() and "<script" not in document._repr_html_()


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Summary", ["inspect", L11, "--format", "json"]),
        ("Summary", ["demo", "--format", "json"]),
        ("Rows", ["sql", L11, "FROM attempts", "--format", "json"]),
        ("Contract", ["contract", DEMO]),
        ("Contract", ["contract", DEMO, "--format", "json"]),
        ("Error", ["check", "nowhere", "--format", "json"]),
        ("Error", ["show", "--no-such-option", "--format", "json"]),
    ],
)
def test_other_json_fits_its_schema(name, arguments):
    validate(name, run(*arguments).stdout)


def test_a_schema_explains_its_fields_and_refuses_what_is_wrong():
    schema = json.loads((REPOSITORY / "docs/reference/schemas/TriageReport.json").read_text())
    assert schema["properties"]["yield"]["description"] == "Among finished attempts."
    with pytest.raises(jsonschema.ValidationError, match="fast"):
        validate("Summary", json.dumps(run_json("show", L11) | {"fps": "fast"}))


def test_nothing_is_lost_in_json(ours):
    demo, details = audit.open(DEMO), audit.open(ours).show(episode=0)
    for document in (details, demo.coverage("friction_ratio"), demo.triage()):
        parsed = type(document).model_validate_json(document.model_dump_json())
        assert parsed == document
        # Equality is that of the JSON, so look behind it.
        assert repr(dict(parsed)) == repr(dict(document))
    assert details != details.model_copy(update={"task": "another"})
    values = {draw["parameter"]: draw["value"] for draw in json.loads(details.model_dump_json())["draws"]}
    assert [values[name] for name in "abcd"] == ["NaN", "-Infinity", 1.5, "1.5"]


def test_a_table_leads_with_the_verdict_and_is_short_and_inert():
    findings = [audit.Finding(rule="r", message=HOSTILE + "x" * 5000, episodes=range(5000))] * 100
    report = audit.open(L11).check(quick=True).model_copy(update={"findings": findings})
    shown = report._repr_html_()
    assert re.findall("<th>(.*?)</th>", shown)[:4] == ["verdict", "headline", "findings", "rule"]
    assert "and 80 more" in shown and "and 4,992 more" in shown and len(shown) < 30_000
    assert "&lt;script&gt;" in shown and "<script" not in shown and "\x1b" not in shown
    assert repr(report).startswith("CheckReport(verdict='pass', headline='PASS: 100 errors")
    assert "findings=<list of 100>" in str(report)
