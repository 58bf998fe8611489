"""The runner, the verdict and the report formats. Each rule has its own tests under rules/."""

import dataclasses
import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from dr_audit.audit import render
from dr_audit.audit.foundation.findings import Finding
from dr_audit.audit.rules import NotChecked, Unverifiable, all_rules
from dr_audit.audit.rules.verdict import Waiver, judge, run_rules
from support import SIDECAR, WRIST, run, run_json, video
from support.audits import audit_of
from support.synthetic import randomized_dataset
from support.toy import collect

FORMATS = ["text", "json", "junit", "github", "markdown"]


def verdict(root, *results, **options):
    """The report if one rule gave these results. An exception among them is raised."""

    def check(audit):
        for result in results:
            if isinstance(result, Exception):
                raise result
            yield result

    audit = audit_of(root)
    return judge(
        audit, run_rules(audit, [dataclasses.replace(all_rules()["file-missing"], check=check)]), **options
    )


def finding(severity="error", message="wrong", **fields):
    return Finding(rule="file-missing", severity=severity, message=message, **fields)


@pytest.mark.parametrize(
    ("results", "fail_on", "status"),
    [
        ([finding("info"), finding("warning"), NotChecked("too few")], "error", 0),
        ([finding("warning")], "warning", 1),
        ([Unverifiable("no groups")], "error", 2),
        ([ZeroDivisionError("oops")], "error", 2),
        ([finding(), Unverifiable("no groups")], "error", 1),
    ],
)
def test_exit_status(l11, results, fail_on, status):
    report = verdict(l11, *results, fail_on=fail_on)
    assert (report.exit_status, report.verdict == "pass") == (status, status == 0)


def test_a_finding_gets_its_rules_name_and_remedy_and_its_attempts_episodes(l11):
    bare, own = Finding(message="wrong", attempts=[2]), Finding(message="wrong", remedy="Mine.")
    assert [(f.rule, f.remedy, f.episodes) for f in verdict(l11, bare, own, finding()).findings] == [
        ("file-missing", "Download or copy what is missing again.", [2]),
        ("file-missing", "Mine.", []),
        ("file-missing", "", []),
    ]


def test_a_remedy_deletes_episodes_only_in_the_way_that_keeps_provenance():
    deleting = [rule for rule in all_rules().values() if "delete" in rule.remedy.lower()]
    assert deleting
    assert all("`dr-audit edit`" in rule.remedy for rule in deleting)


def test_a_waiver_for_some_episodes_covers_no_others(l11):
    waivers = [Waiver("file-missing", "known", (range(2),))]
    statuses = [verdict(l11, finding(episodes=e), waivers=waivers).exit_status for e in ([0, 1], [1, 2], [])]
    assert statuses == [0, 1, 1]


@pytest.mark.parametrize("output_format", FORMATS)
def test_every_format_has_the_same_exit_status(l11, output_format):
    assert run("check", l11, "--format", output_format).exit_code == 0
    (l11 / video(WRIST)).unlink()
    result = run("check", l11, "--format", output_format)
    assert (result.exit_code, "file-missing" in result.stdout) == (1, True)


def test_a_clean_report_is_short_and_ends_with_what_was_not_checked(l11):
    subject, verdict_line, not_checked, *omissions = run("check", l11).stdout.splitlines()
    assert subject == "l11_banana_dr: 4 episodes, 4 attempts"
    assert verdict_line.startswith("PASS")
    assert verdict_line.endswith("leakage not checked: no split")
    assert not_checked == "Not checked:"
    assert 1 <= len(omissions) <= 6


def test_a_plain_dataset_passes_only_if_missing_provenance_is_waived(l11):
    (l11 / SIDECAR).unlink()
    assert [f["rule"] for f in run_json("check", l11)["findings"]] == ["provenance-missing"]
    report = run_json("check", l11, "--ignore", "provenance-missing")
    assert (report["verdict"], report["findings"], len(report["waived"])) == ("pass", [], 1)


def test_a_misspelt_rule_is_an_error(l11):
    for arguments in (["check", l11, "--ignore", "provenance-mising"], ["explain", "provenance-mising"]):
        result = run(*arguments)
        assert (result.exit_code, "did you mean provenance-missing" in result.stderr) == (2, True)


def test_a_datasets_text_stays_text_in_every_format(l11):
    hostile = "<b>x</b> ]]> [link](http://example.com) ``<i>` *a* \x1b[2J\x00\n::error::100%"
    report = verdict(l11, finding(message=hostile, evidence=[hostile]))
    message = ElementTree.fromstring(render(report, "junit")).find(".//failure").get("message")
    assert message.startswith("<b>x</b> ]]>")
    annotation, _verdict = render(report, "github").splitlines()
    assert annotation.endswith("100%25")
    html = MarkdownIt().render(render(report, "markdown"))
    assert not any(active in html for active in ("<b>", "<i>", "<a ", "<em>", "\x1b"))


def test_junit_tells_failed_skipped_and_crashed_apart(l11):
    for result, tag in ((finding(), "failure"), (NotChecked("too few"), "skipped"), (KeyError("x"), "error")):
        case = ElementTree.fromstring(render(verdict(l11, result), "junit")).find(
            ".//*[@name='file-missing']"
        )
        assert [child.tag for child in case] == [tag]


def test_every_rule_explains_itself_and_names_real_causes():
    for rule in all_rules().values():
        assert "Remedy:" in rule.explanation, rule.name
        assert set(rule.caused_by) <= all_rules().keys() - {rule.name}, rule.name


def test_a_rule_with_nothing_to_judge_is_not_passed(l11, depth_ramp):
    report = run_json("check", l11, "--eval-seeds", "5000:5050")
    idle = {
        "group-leak",
        "content-leak",
        "seed-leak",
        "episode-leak",
        "depth-unit",
        "contract-width",
        "level-stuck",
    }
    assert idle <= set(report["not_applicable"]) - set(report["passed"])
    assert "rollout-seed-leak" in report["passed"]
    assert report["not_applicable_reasons"]["depth-unit"] == "no depth camera"
    text = run("check", l11, "--eval-seeds", "5000:5050").stdout
    assert ("judged as" in text, f"({len(report['passed'])} rules passed)" in text) == (False, True)
    assert "depth-invalid" in run_json("check", depth_ramp)["passed"]


def test_without_cameras_or_lerobot_their_rules_do_not_apply(tmp_path):
    about_frames = {name for name, rule in all_rules().items() if "video" in rule.needs} - {
        "first-frame-stale"
    }
    assert about_frames <= set(run_json("check", randomized_dataset(tmp_path / "blind"))["not_applicable"])
    passed = run_json("check", collect(tmp_path / "attempts"))["passed"]
    assert passed
    assert not [name for name in passed if all_rules()[name].family in ("integrity", "observations")]


@pytest.mark.parametrize(
    "arguments", [["check", "nowhere"], ["check", ".", "--bogus"], ["triage", "nowhere"]]
)
def test_status_2_has_a_json_document_too(arguments):
    result = run(*arguments, "--format", "json")
    assert (result.exit_code, json.loads(result.stdout)["error"] in result.stderr) == (2, True)


def test_a_claim_that_cannot_be_verified_is_the_documents_error(l11):
    assert (
        "names no eval episodes"
        in run_json("check", l11, "--eval-seeds", "0:5", "--claim", "held-out")["error"]
    )
