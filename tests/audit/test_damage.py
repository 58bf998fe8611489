"""Whatever is damaged, every command ends with a finding or a clear error."""

import json

import pytest

from support import run
from support.vandal import seeds, vandalized


@pytest.mark.parametrize("seed", seeds(48))
def test_no_command_crashes_and_check_passes_no_plain_damage(tmp_path, seed):
    root = tmp_path / "damaged"
    original, harm = vandalized(root, seed)
    print(harm.what)
    commands = [
        ["check", root, "--eval", "1", "--claim", "in-distribution", "--format", "html"],
        ["show", root],
        ["show", root, "--episode", 1, "--frames", tmp_path / "frames.png"],
        ["show", root, "--attempt", 0],
        ["sql", root, "FROM frames JOIN episodes USING (episode_index), runs, (FROM draws LIMIT 2) LIMIT 5"],
        ["triage", root],
        ["coverage", root, "--by", "length", "--by", "frame_index"],
        ["split", root, "--eval-fraction", 0.5, "--output", tmp_path / "split.json"],
        ["diff", root, original, "--quick"],
        ["diff", original, root, "--quick", "--frames", tmp_path / "frames.png"],
        ["contract", root],
        ["relink", root, "--from", original, "--dry-run"],
        ["relink", original, "--from", root, "--dry-run"],
    ]
    # `run` raises on whatever would have been a traceback.
    for command in commands:
        result = run(*command)
        assert result.exit_code in (0, 1) or result.stdout or result.stderr.startswith("dr-audit: "), command
        assert "the rule crashed" not in result.stdout, command

    result = run("check", root, "--deep", "--ignore", "provenance-missing", "--format", "json")
    skipped = json.loads(result.stdout).get("skipped", [])
    assert not [each for each in skipped if "crashed" in each["reason"]]
    assert result.exit_code or not harm.plain, harm.what
