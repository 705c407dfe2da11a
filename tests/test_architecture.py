"""The rules of docs/architecture.md that import-linter cannot express."""

import ast
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "effect_widgets"
MAX_MODULES_PER_DIRECTORY = 15


@pytest.mark.parametrize("directory", ["effect_widgets", "tests"])
def test_directories_stay_within_module_limit(directory):
    module_counts = Counter(path.parent for path in (ROOT / directory).rglob("*.py"))
    assert module_counts
    assert {path: count for path, count in module_counts.items() if count > MAX_MODULES_PER_DIRECTORY} == {}


@pytest.mark.parametrize("layer", ["app", "export", "plotting", "settings", "widget"])
def test_display_layers_do_not_access_model_handle(layer):
    forbidden_names = {"handle", "_scope", "predictor", "engine_selector"}
    paths = list((PACKAGE / layer).rglob("*.py"))
    accesses = [
        f"{path.name}:{node.lineno}"
        for path in paths
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and node.attr in forbidden_names
    ]
    assert paths
    assert accesses == []
