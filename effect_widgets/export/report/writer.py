"""The public ``report`` function, which writes one offline HTML page that explains a model."""

import os
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

from effect_widgets.app.explainers import build_explainers
from effect_widgets.app.final_view import run_with_explainers
from effect_widgets.app.state import AppState
from effect_widgets.explainer import Explainer
from effect_widgets.export.files import validate_output_path, write_file_atomically
from effect_widgets.export.report.builder import ReportBuilder
from effect_widgets.export.report.rendering import render_report_html
from effect_widgets.settings import OPTIONS
from effect_widgets.validation import format_unknown_name_error

_REJECTED_SUFFIXES = (".pdf", ".docx", ".png", ".svg", ".csv")


def report(
    explainer: Explainer | dict[Hashable, Explainer],
    path: str | os.PathLike[str],
    features: Iterable[Hashable] | Hashable = None,
    title: str | None = None,
    row: object = None,
    **traits: Any,
) -> Path:
    """Write a report for a reader who does not know these methods, as one offline HTML file, and return the path.

    It opens with the findings of ``diagnose_model``, describes the model and the data, ranks the features, gives each
    one's effect, verdict, monotonicity and actual against expected, and ends with the strongest interactions. It
    contains a row's label and values only on request.

    Parameters
    ----------
    explainer : Explainer, or dict of them
        A dict compares named models or segments with the first, and describes each.
    path : str or path
        The output file, ending in ``.html``. For a PDF, print that file from a browser.
    features : list, optional
        The features to plot, in this order. By default, the 30 most important, or for a dict the 30 that differ most,
        and any other with a finding.
    title : str, optional
        The page's title. By default, one that names the model's output.
    row : int or Series, optional
        A row index into X, or a row of it such as ``X.loc[label]``. Its label, values and curves are then shown.
    **traits
        Any traits of ``ExplainerWidget``, such as ``edits``, ``threshold`` or ``color_by``.

    See Also
    --------
    ExplainerWidget.to_html : The same with a widget's settings.

    Examples
    --------
    >>> explainer = Explainer(lambda X: X.a * X.b, pd.DataFrame({"a": [0, 1, 2], "b": [1, 3, 2]}))
    >>> report(explainer, "report.html", title="Two features").name
    'report.html'
    """
    for name in traits.keys() - set(OPTIONS):
        valid_names = ["features", "title", "row", *OPTIONS]
        raise TypeError(format_unknown_name_error("keyword", name, valid_names, "report takes"))
    if isinstance(explainer, dict):
        candidates = list(explainer.values())
    else:
        candidates = [explainer]
    if not all(isinstance(candidate, Explainer) for candidate in candidates):
        raise TypeError("report takes an Explainer or a dict of them, as in report(Explainer(model, X, y), path).")
    state = AppState(build_explainers(explainer, None, None, {})[0]).initialize_options(row=row, **traits)
    if "methods" not in traits:
        if len(state.explainers) == 1 and not state.show_all_outputs:
            state.methods = ("cp", "ice", "pdp", "ale")
        else:
            state.methods = ("cp", "pdp")
    return write_report(state, path, features, title)


def write_report(state: AppState, path: str | os.PathLike[str], features: object, title: str | None) -> Path:
    """Write the report for the settings in ``state``, and return the resolved ``path``."""
    suffix = Path(path).suffix
    if suffix.lower() in _REJECTED_SUFFIXES:
        raise ValueError(f"path must end in .html, not {suffix}: a report is a web page. A browser prints it as PDF.")
    validate_output_path(path)
    content = run_with_explainers(
        state.explainers, lambda explainers: ReportBuilder(state, explainers, features).build_content(title)
    )
    return write_file_atomically(path, render_report_html(content).encode())
