"""Tests that the documentation pages and the public docstrings match the code."""

import ast
import doctest
import inspect
import re
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pytest

import effect_widgets
from effect_widgets import Explainer, ExplainerWidget, SimulatorWidget, datasets, plot, plot_features, report, results
from effect_widgets.settings import OPTIONS
from tests.support.documentation import CODE_BLOCKS_BY_PAGE, REPOSITORY_ROOT, assert_page_examples_run

# The recipes need the libraries of tests/libraries, and run there.
EXAMPLE_PAGES = sorted(page for page, blocks in CODE_BLOCKS_BY_PAGE.items() if blocks and page != "recipes.md")


def read_page(name):
    return (REPOSITORY_ROOT / "docs" / name).read_text(encoding="utf-8")


def list_class_definitions():
    paths = REPOSITORY_ROOT.glob("effect_widgets/**/*.py")
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in paths]
    return [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]


def list_public_methods(cls):
    """Return the public methods that ``cls`` itself defines, except an override of traitlets' ``notify_change``."""
    methods = []
    for name, member in vars(cls).items():
        is_method = inspect.isroutine(member) and not isinstance(member, cached_property)
        if is_method and not name.startswith("_") and name != "notify_change":
            methods.append(getattr(cls, name))
    return methods


def get_qualified_name(public_object):
    return public_object.__qualname__


ENTRY_POINT_CLASSES = [Explainer, ExplainerWidget, SimulatorWidget]
RESULT_CLASSES = [getattr(results, name) for name in results.__all__]
PUBLIC_CLASSES = [*ENTRY_POINT_CLASSES, datasets.Simulation, *RESULT_CLASSES]
PUBLIC_FUNCTIONS = [
    plot,
    plot_features,
    report,
    ExplainerWidget.close,
    *(getattr(datasets, name) for name in datasets.__all__ if name.islower()),
    *(method for cls in PUBLIC_CLASSES for method in list_public_methods(cls)),
]


@pytest.mark.parametrize("page", EXAMPLE_PAGES)
def test_page_examples_run(page, tmp_path, monkeypatch):
    assert_page_examples_run(page, tmp_path, monkeypatch)


@pytest.mark.parametrize("public_object", [*PUBLIC_FUNCTIONS, *ENTRY_POINT_CLASSES], ids=get_qualified_name)
def test_docstring_has_parameters_reference_and_passing_example(public_object, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    docstring = inspect.getdoc(public_object)
    signature = inspect.signature(public_object)
    parameter_section = docstring.partition("Parameters")[2]
    for name in signature.parameters.keys() - {"self"}:
        assert re.search(rf"^(\w+, )*\**{name}\b", parameter_section, re.MULTILINE), name
    assert inspect.isclass(public_object) or "References" in docstring or "See Also" in docstring
    assert signature.return_annotation is not Any

    namespace = {"np": np, "pd": pd} | {name: getattr(effect_widgets, name) for name in effect_widgets.__all__}
    example = doctest.DocTestParser().get_doctest(docstring, namespace, public_object.__qualname__, None, 0)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted > 0
    assert outcome.failed == 0


@pytest.mark.parametrize("function", PUBLIC_FUNCTIONS, ids=get_qualified_name)
def test_api_page_lists_function_signature(function):
    api_page = read_page("api.md")
    class_name = function.__qualname__.partition(".")[0]
    if class_name in ("Curves", "Simulation") or function.__name__ == "to_frame":
        assert f"`{function.__name__}" in api_page
        return
    bare_parameters = [
        parameter.replace(annotation=parameter.empty, default=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    assert f"`{function.__name__}{inspect.Signature(bare_parameters)}`" in api_page


def test_api_page_lists_explainer_options():
    api_page = read_page("api.md")
    option_names = inspect.signature(Explainer).parameters.keys() - {"model", "X", "y"}
    assert [name for name in option_names if f"`{name}`" not in api_page] == []


def test_widget_pages_list_widget_options():
    pages = read_page("widget.md") + read_page("decision.md")
    assert [name for name in OPTIONS if not re.search(rf"`{name}\b", pages)] == []


def test_architecture_page_names_only_existing_classes():
    documented_names = set(re.findall(r"`([A-Z][a-z]\w+)`", read_page("architecture.md")))
    assert documented_names - {node.name for node in list_class_definitions()} == set()


def test_results_package_exports_all_dataclasses():
    """The docstring page and ``RESULT_CLASSES`` cover only the names in ``results.__all__``."""
    source = "".join(path.read_text(encoding="utf-8") for path in REPOSITORY_ROOT.glob("effect_widgets/results/*.py"))
    dataclass_names = re.findall(r"^@dataclass.*\nclass (\w+)", source, re.MULTILINE)
    assert sorted(dataclass_names) == sorted(results.__all__)


def test_all_classes_have_docstrings():
    assert [node.name for node in list_class_definitions() if not ast.get_docstring(node)] == []
