"""Extracts and runs the Python code blocks of the README and the documentation pages."""

import re
from pathlib import Path

import ipywidgets

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
_CODE_BLOCK_PATTERN = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
CODE_BLOCKS_BY_PAGE = {
    path.name: _CODE_BLOCK_PATTERN.findall(path.read_text(encoding="utf-8"))
    for path in [REPOSITORY_ROOT / "README.md", *REPOSITORY_ROOT.glob("docs/*.md")]
}
README_EXAMPLE_CODE = CODE_BLOCKS_BY_PAGE["README.md"][0]


def record_created_widgets(monkeypatch):
    """Return a list to which every ipywidgets widget is appended on construction, for the rest of the test."""
    created_widgets = []
    monkeypatch.setattr(ipywidgets.Widget, "_widget_construction_callback", created_widgets.append)
    return created_widgets


def assert_page_examples_run(page_name, working_directory, monkeypatch):
    """Execute the code blocks of a page in one namespace, and check that its widgets finish without an error."""
    monkeypatch.chdir(working_directory)
    created_widgets = record_created_widgets(monkeypatch)
    namespace = {}
    for code_block in CODE_BLOCKS_BY_PAGE[page_name]:
        exec(code_block, namespace)
    top_level_widgets = [widget for widget in created_widgets if hasattr(widget, "wait")]
    for widget in top_level_widgets:
        assert widget.wait().error is None
        widget.close()
    assert "Explainer" in namespace or "ExplainerWidget" in namespace
