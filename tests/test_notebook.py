import nbformat
from nbclient import NotebookClient

from support import REPOSITORY


def test_the_notebook_runs_in_a_real_kernel_and_shows_tables(tmp_path):
    notebook = nbformat.read(REPOSITORY / "docs/notebook.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert [[output.output_type for output in cell.outputs] for cell in cells] == [["execute_result"]] * 6
    opened, check, rows, triage, coverage, frame = (cell.outputs[0].data for cell in cells)
    assert "30 episodes" in opened["text/plain"] and "'outcome': 'failure'" in rows["text/plain"]
    for shown, row in ((check, "verdict"), (triage, "drivers"), (coverage, "cells")):
        assert "<table>" in shown["text/html"] and f"<th>{row}</th>" in shown["text/html"]
    assert "image/png" in frame
