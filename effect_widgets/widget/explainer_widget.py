"""The public interface of the main widget."""

import os
import warnings
from collections.abc import Hashable, Iterable
from inspect import cleandoc
from pathlib import Path
from typing import TYPE_CHECKING

import bqplot as bq
from traitlets import Bunch

from effect_widgets.app.explainers import EXPLAINER_OPTION_NAMES, build_explainers
from effect_widgets.app.state import AppState
from effect_widgets.explainer import Explainer
from effect_widgets.export import files, report
from effect_widgets.export.code import generate_view_code
from effect_widgets.plotting.scene.overview import Overview
from effect_widgets.plotting.scene.scene import Scene
from effect_widgets.plotting.views.failures import group_failed_parts, list_failure_sentences
from effect_widgets.plotting.views.series import collect_results_by_output
from effect_widgets.plotting.views.snapshot import Snapshot
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.results import Result
from effect_widgets.settings import OPTIONS, Settings, freeze_settings, get_displayed_explainer
from effect_widgets.validation import format_unknown_name_error, validate_choice
from effect_widgets.widget.controller import WidgetController
from effect_widgets.widget.hosts import is_batch_execution, may_save_displayed_state
from effect_widgets.widget.live_box import LiveBox

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KEYWORD_NAMES = (*OPTIONS, "layout", *EXPLAINER_OPTION_NAMES)


class ExplainerWidget(Settings, LiveBox):
    """An interactive plot of how a feature affects a model's predictions, redrawn as the sliders move.

    When it is no longer on any page, it stops computing and frees its predictions, until it is displayed or used again.
    One that was never displayed is garbage-collected like any other object.

    Parameters
    ----------
    model : estimator, callable, Explainer, or dict of them
        Any model that ``Explainer`` accepts, or an ``Explainer``. A dict overlays several named models.
    X, y : optional
        As for ``Explainer``. Omit them if ``model`` is an ``Explainer``.
    **options
        The options of ``Explainer``, any trait of ``Settings``, and ``layout``. After a dict of models, the keyword
        ``model`` is the trait that selects one of them.

    Examples
    --------
    >>> widget = ExplainerWidget(lambda X: X.a * X.b, pd.DataFrame({"a": [0, 1, 2], "b": [1, 3, 2]}))
    >>> widget.feature = "b"
    >>> widget.wait().results["pdp"].values
    array([1., 2., 3.])
    """

    def __init__(self, model: object = None, /, X: object = None, y: object = None, **options: object) -> None:
        _validate_keyword_names(options)
        if model is None:
            model = options.pop("model", None)
        explainer_options = {name: options.pop(name) for name in EXPLAINER_OPTION_NAMES if name in options}
        explainers, owned_explainers = build_explainers(model, X, y, explainer_options)
        self._notification_depth = 0
        try:
            super().__init__()
            self._state = AppState(explainers, self._proxy)
            self._state.is_state_persisted = is_batch_execution()
            self._state.is_screen_persisted = may_save_displayed_state()
            self.own_outputs = self._state.own_outputs
            self._state.initialize_options(**options)
            self._controller = WidgetController(self._proxy, self._state, owned_explainers)
            # The first job may already assign traits, which needs ``_controller``.
            self._controller.submit_first_job()
            assert self._scheduler is not None
            self._scheduler.model_handles = {explainer.scope.fit_monitor for explainer in explainers.values()}
        except BaseException:
            self.close()
            raise

    @property
    def explainer(self) -> Explainer:
        """The Explainer of the displayed model and output."""
        return get_displayed_explainer(self._state)

    @property
    def figure(self) -> bq.Figure:
        """The main bqplot Figure."""
        self._publish()  # The figure may be displayed on its own, and outlive every reference to this widget.
        return self._controller.effect_panel.canvas.figure

    @property
    def results(self) -> dict[str, Result]:
        """The displayed results by method, without any that failed. Until ``wait`` returns they may use a sample."""
        view_data = self._controller.get_view_data(self.view)
        if view_data:
            return view_data.get_displayed_results(view_data.settings.model)
        return {}

    @property
    def results_by_model(self) -> dict[Hashable, dict[str, Result]]:
        """The main view's results for each named model."""
        view_data = self._controller.get_view_data("effect")
        if not view_data:
            return {}
        return {name: view_data.get_displayed_results(name) for name in self._state.explainers}

    @property
    def results_by_output(self) -> dict[Hashable, dict[str, Result]]:
        """The main view's results for each drawn output of the selected model: all with ``show_all_outputs``."""
        view_data = self._controller.get_view_data("effect")
        if not view_data:
            return {}
        return collect_results_by_output(view_data)

    @property
    def error(self) -> BaseException | None:
        """The first displayed exception if the view or a part of it has failed, and otherwise None."""
        if self._scheduler is None:
            return None
        failed_parts = group_failed_parts(self._controller.get_view_data(self.view))
        if self._controller.error is None and failed_parts:
            return failed_parts[0].error
        return self._controller.error

    def wait(self) -> "ExplainerWidget":
        """Return this widget once its plot is final, regardless of ``time_budget``. An interrupt pauses the work.

        See Also
        --------
        refresh : Recompute everything.

        Examples
        --------
        >>> widget = ExplainerWidget(lambda X: X.a * X.b, pd.DataFrame({"a": [0, 1, 2], "b": [1, 3, 2]}))
        >>> widget.wait().results["ice"].n_rows
        3
        """
        self._controller.wait_until_final()
        return self

    def refresh(self) -> None:
        """Discard every prediction and redraw. Without this, most changes to a model are detected at the next redraw.

        See Also
        --------
        Explainer.refresh : The same without a widget.

        Examples
        --------
        >>> widget = ExplainerWidget(lambda X: X.a * X.b, pd.DataFrame({"a": [0, 1, 2], "b": [1, 3, 2]}))
        >>> widget.refresh()
        """
        self._controller.recompute_results()

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the final plot with matplotlib, and return the Axes.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            The Axes to draw in. By default, those of a new figure.

        See Also
        --------
        effect_widgets.plot : The same for results.

        Examples
        --------
        >>> widget = ExplainerWidget(lambda X: X.a * X.b, pd.DataFrame({"a": [0, 1, 2], "b": [1, 3, 2]}))
        >>> widget.plot().get_xlabel()
        'a'
        """
        from effect_widgets.plotting.matplotlib.figure import draw_view  # matplotlib is slow to import.

        final_plot, _ = self._wait_for_final_plot()
        return draw_view(final_plot, ax)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the final plot or its data to a file, and return the path.

        Parameters
        ----------
        path : str or path
            A path that ends in ``.png``, ``.svg``, ``.pdf`` or ``.csv``.

        See Also
        --------
        to_html : Write every feature to one file.

        Examples
        --------
        >>> widget = ExplainerWidget(lambda X: X.a * X.b, pd.DataFrame({"a": [0, 1, 2], "b": [1, 3, 2]}))
        >>> widget.save("curves.csv").name
        'curves.csv'
        """
        extension = Path(path).suffix.lower().removeprefix(".")
        file_format = validate_choice("file type", extension, list(files.EXPORT_FORMATS))
        final_plot, view_data = self._wait_for_final_plot()
        return files.write_file_atomically(path, files.render_file_bytes(file_format, final_plot, view_data))

    def _wait_for_final_plot(self) -> tuple[Scene | Overview, ViewData]:
        """Return the final plot and its data. Warn of any failed part, since a script sees no message on screen."""
        final_plot, view_data = self._controller.wait_for_final_plot()
        if sentences := list_failure_sentences(view_data):
            warnings.warn(" ".join([*sentences, "See the widget's error."]), RuntimeWarning, stacklevel=3)
        return final_plot, view_data

    def to_html(
        self, path: str | os.PathLike[str], features: Iterable[Hashable] | None = None, title: str | None = None
    ) -> Path:
        """Write a ``report`` with this widget's curves, edits and selection, and return the path.

        It includes a row only if you have chosen, edited or pinned one.

        Parameters
        ----------
        path, features, title
            As for ``report``.

        See Also
        --------
        effect_widgets.report : The same without a widget.
        save : Write only the current plot.

        Examples
        --------
        >>> widget = ExplainerWidget(lambda X: X.a * X.b, pd.DataFrame({"a": [0, 1, 2], "b": [1, 3, 2]}))
        >>> widget.to_html("report.html").name
        'report.html'
        """
        self.wait()
        return report.write_report(self._state, path, features, title)

    def code(self) -> str:
        """Return Python code that reproduces the current view. Its first lines list the names that it expects.

        In views other than "effect" it waits for the final ranking, which determines what they draw. A call that has
        failed in the widget is printed as a comment.

        See Also
        --------
        results : The return values of those calls.

        Examples
        --------
        >>> widget = ExplainerWidget(lambda X: X.a * X.b, pd.DataFrame({"a": [0, 1, 2], "b": [1, 3, 2]}))
        >>> "ex.pdp('a', grid=50)" in widget.code()
        True
        """
        if self.view != "effect":
            self.wait()
        result_cache = self._controller.get_panel(self.view).result_cache
        settings = freeze_settings(self)
        return generate_view_code(settings, self._state.explainers, result_cache.get_result, result_cache.get_error)

    def notify_change(self, change: Bunch) -> None:
        # Observers may assign further traits, so only the outermost notification submits a job.
        self._notification_depth += 1
        try:
            super().notify_change(change)
        finally:
            self._notification_depth -= 1
            # ``_scheduler`` is None while ``__init__`` assigns the initial values.
            if self._notification_depth == 0 and change["name"] in OPTIONS and self._scheduler:
                self._controller.submit_if_settings_changed()

    def _on_cell_executed(self) -> None:
        self._controller.submit_if_model_changed()

    def _on_visibility_change(self, is_displayed: bool) -> None:
        if is_displayed:
            self._controller.resume_jobs()
        else:
            self._controller.suspend_jobs()

    def _refresh_before_display(self) -> None:
        self._controller.submit_before_display()

    def _build_snapshot(self) -> Snapshot | None:
        return self._controller.build_snapshot()

    def __repr__(self) -> str:
        row_labels = self._state.table.row_labels
        row_name = ""
        if self._state.is_row_requested and not row_labels.is_default_index:
            row_name = f" ({row_labels.format_display_name(self.row)})"
        return f"ExplainerWidget(feature={self.feature!r}, row={self.row}{row_name}, methods={self.methods})"


def _validate_keyword_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in _KEYWORD_NAMES:
            raise TypeError(
                format_unknown_name_error("keyword", name, _KEYWORD_NAMES, "ExplainerWidget takes", len(_KEYWORD_NAMES))
            )


def _format_attributes_section() -> str:
    entries = [f"{name}\n    {option.help}. By default {option.initial_value!r}." for name, option in OPTIONS.items()]
    return "\n".join(["Attributes", "----------", *entries])


ExplainerWidget.__doc__ = f"{cleandoc(ExplainerWidget.__doc__ or '')}\n\n{_format_attributes_section()}"
