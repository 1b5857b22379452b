"""The notebooks run in a real kernel, and are saved whole and clean."""

import json
import re
import runpy
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "notebooks"
each_notebook = pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem
)


def check_outputs(notebook):
    cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    for output in outputs:
        assert output["output_type"] != "error"
        assert output.get("name") != "stderr", output["text"]
        words = {kind: text for kind, text in output.get("data", {}).items() if "text" in kind}
        text = re.sub(r"base64,[\w+/=]+", "", json.dumps([words, output.get("text")]))
        assert not re.search(r"/(tmp|home|root|Users)/|site-packages|<progress|Warning", text)


@each_notebook
def test_saved_outputs_are_clean(path):
    check_outputs(json.loads(path.read_text("utf-8")))


@pytest.mark.slow
@each_notebook
def test_it_runs_in_a_kernel(path):
    pytest.importorskip("nbclient")
    check_outputs(runpy.run_path(str(FOLDER / "run_all.py"))["execute"](path))
