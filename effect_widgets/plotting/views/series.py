"""The series of a view: its models or segments, or with ``show_all_outputs`` the outputs of one of them."""

from collections.abc import Hashable
from functools import cached_property

from effect_widgets.plotting.scene.curve_styles import CurveStyle, CurveStyler
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.roles import OutputKey
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.results import Result
from effect_widgets.settings import Settings


def get_output_name(settings: Settings, key: Hashable) -> Hashable:
    """Return the name of the output that the result with ``key`` is for."""
    if isinstance(key, OutputKey):
        return key.output_name
    return settings.output


def format_series_name(view_data: ViewData, series_key: Hashable) -> str:
    """Return the name of the series whose curves have ``series_key``, or "" if the view has only one."""
    if view_data.settings.show_all_outputs:
        return str(get_output_name(view_data.settings, series_key))
    if len(view_data.row_counts_by_model) > 1:
        return str(series_key)
    return ""


def list_series_keys(view_data: ViewData) -> list[Hashable]:
    """List the keys of the effect view's series, in the order of the models or outputs."""
    if not view_data.settings.show_all_outputs:
        return list(view_data.row_counts_by_model)
    average_keys = [key for role, key in view_data.planned_keys if role in roles.AVERAGES.values()]
    profile_keys = view_data.list_planned_keys(roles.PROFILE)
    return max(list(dict.fromkeys(average_keys)), profile_keys, key=len)


def collect_results_by_output(view_data: ViewData) -> dict[Hashable, dict[str, Result]]:
    """Return the selected model's displayed results for each drawn output, by method name."""
    settings = view_data.settings
    keys = list_series_keys(view_data) if settings.show_all_outputs else [settings.model]
    output_name = view_data.selected_profile.output
    return {
        key.output_name if isinstance(key, OutputKey) else output_name: view_data.get_displayed_results(key)
        for key in keys
    }


class SeriesStyler:
    """Styles the curves of the effect view, and labels each with its series."""

    def __init__(self, view_data: ViewData) -> None:
        self._view_data = view_data
        settings = view_data.settings
        self.selected_suffix = self._format_suffix(settings.model)
        """The label suffix of the ICE curves and the groups, which belong to the selected series alone."""
        self.row_suffix = ""
        """The label suffix of the pinned and what-if rows. It names their output if several are drawn."""
        if settings.show_all_outputs or settings.output is None:
            self.row_suffix = self.selected_suffix

    @cached_property
    def _styler(self) -> CurveStyler:
        view_data = self._view_data
        shared_methods = []
        if self._shares_outcomes():
            shared_methods.append("observed")
        if len(view_data.list_planned_keys(roles.PROFILE)) == 1:  # The segments of one model have a single CP curve.
            shared_methods.append("cp")
        methods = [method for method, role in roles.AVERAGES.items() if view_data.list_planned_keys(role)]
        return CurveStyler(list_series_keys(view_data), shared_methods, methods)

    def _shares_outcomes(self) -> bool:
        """Return whether one Observed curve serves every series, as for models of the same rows and output."""
        view_data = self._view_data
        if view_data.settings.show_all_outputs:
            return len(view_data.list_planned_keys(roles.AVERAGES["observed"])) == 1
        return not view_data.has_segments and view_data.settings.output is not None

    def _format_suffix(self, series_key: Hashable) -> str:
        name = format_series_name(self._view_data, series_key)
        return f", {name}" if name else ""

    def create_style(self, method: str, series_key: Hashable, row_name: str | None = None) -> CurveStyle:
        """Return the style of the ``method`` curve whose result has ``series_key``."""
        suffix = ""
        if self._styler.is_styled_by_series(method):
            suffix = self._format_suffix(series_key)
        return self._styler.create_style(method, series_key, suffix, row_name)
