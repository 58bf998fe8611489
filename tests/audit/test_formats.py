"""The formats of `check`: one file each, and the same from Python."""

import shutil
import subprocess
import sys

import pytest

from dr_audit import audit
from dr_audit.audit.reports import formats
from support import FIXTURES, run

L11 = FIXTURES / "l11_banana_dr"


@pytest.fixture(scope="module")
def checked():
    data = audit.open(L11, eval="1")
    return data, data.check(quick=True)


@pytest.mark.parametrize("name", formats.names())
def test_python_gets_what_the_command_prints(checked, name, capfd):
    data, result = checked
    rendered = audit.render(result, name, data)
    assert capfd.readouterr() == ("", "")
    assert "group-leak" in rendered
    assert rendered == run("check", L11, "--eval", "1", "--quick", "--format", name).stdout


@pytest.mark.parametrize("name", formats.names())
def test_a_stored_report_needs_neither_its_dataset_nor_its_rules(checked, name):
    stored = checked[1].model_dump_json().replace(str(L11), "/gone").replace("group-leak", "their-rule")
    rendered = audit.render(audit.CheckReport.model_validate_json(stored), name)
    assert "their-rule" in rendered and "--quick reads no frames" in rendered


def test_what_cannot_be_rendered_is_an_audit_error(checked):
    data, result = checked
    with pytest.raises(audit.AuditError, match="no format pdf; there are github, html"):
        audit.render(result, "pdf")
    with pytest.raises(audit.AuditError, match="only the result of check"):
        audit.render(data.show())
    with pytest.raises(audit.AuditError, match="give `open` the split"):
        audit.render(data.check(quick=True, eval="2"), "html", data)


def test_a_quick_page_decodes_no_frame(checked):
    assert "<img" not in audit.render(checked[1], "html", checked[0])


def test_a_format_is_one_file_that_is_loaded_only_when_asked_for(tmp_path):
    folder = shutil.copytree(formats.__path__[0], tmp_path / "formats")
    (folder / "tally.py").write_text("def render(verdict): return f'{len(verdict.findings)} found'")
    program = """if True:
        import sys
        from dr_audit.audit.reports import formats
        formats.__path__[:] = [sys.argv.pop(1)]
        from dr_audit.audit.cli import main
        try:
            main()
        finally:
            print([name.split(".")[-1] for name in sys.modules if ".formats." in name or name == "jinja2"])
    """
    arguments = [folder, "check", L11, "--quick", "--format", "tally"]
    result = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert result.stdout.endswith(" found\n['tally']\n"), result.stderr
