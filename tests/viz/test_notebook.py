from pathlib import Path

import pytest

NOTEBOOK = Path(__file__).parents[2] / "examples" / "see_backpropagation.ipynb"


def test_the_notebook_runs_and_shows_its_pictures_inline(tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    pytest.importorskip("ipykernel")
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=120)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    shown = [output.data for output in outputs if "data" in output]
    assert sum("image/svg+xml" in data for data in shown) == 4
    assert sum("image/png" in data for data in shown) == 4
    pages = [data["text/html"] for data in shown if "text/html" in data]
    assert ["<iframe" in page for page in pages] == [True, True, True, False]
    assert "data:image/gif" in pages[-1]
