"""Generation of a Python script that reproduces a view from its plan."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

from effect_widgets.app.plan import (
    REFIT_BAND_ROLES,
    AnyPlannedCall,
    ExplainerArgument,
    ExplainersByName,
    ResultLookup,
    build_plan,
)
from effect_widgets.export.code_explainers import ExplainerFormatter
from effect_widgets.export.code_expressions import ExpressionFormatter, VariableName
from effect_widgets.methods import SELECTABLE_METHODS
from effect_widgets.plotting.views import roles
from effect_widgets.settings import (
    DISPLAY_OPTION_NAMES,
    OPTIONS,
    Settings,
    find_training_explainer_name,
    get_refits_for_bands,
    list_options_invalidating,
)

_NAMED_ROLES = (roles.PROFILE, *(role for method, role in roles.AVERAGES.items() if method in SELECTABLE_METHODS))
"""The curves that ``plot`` labels with their model's name."""
_ASSIGNED_ROLES = (roles.VERDICT, roles.RANKING, roles.CONTRAST, roles.READING_PLAUSIBILITY)
"""The results that are assigned to a variable with the name of their role."""
_RANKING_ROLES = {"row": roles.SENSITIVITY, "findings": roles.FINDINGS, "difference": roles.COMPARISON}
"""The role of the frames that ``plot`` needs for each value of ``rank_by`` that needs any."""
# The classes and modules that the ``repr`` of a value may refer to.
_MODULES_BY_CLASS_NAME = {
    "Timestamp": "pandas",
    "Timedelta": "pandas",
    "Interval": "pandas",
    "Period": "pandas",
    "Decimal": "decimal",
}
_MODULE_NAMES = ("datetime", "zoneinfo")


def generate_view_code(
    settings: Settings,
    explainers: ExplainersByName,
    get_cached_result: ResultLookup,
    get_error: Callable[[AnyPlannedCall], Exception | None] = lambda _: None,
) -> str:
    """Return the script for a view. ``get_cached_result`` supplies the results that the plan depends on.

    A call for which ``get_error`` returns an exception becomes a comment, so that the script still runs.
    """
    row_count = explainers[settings.model].scope.table.n_rows
    calls = build_plan(settings, explainers, row_count, row_count, get_cached_result)
    failures = [(call, error) for call in calls if (error := get_error(call)) is not None]
    successful_calls = [call for call in calls if get_error(call) is None]
    return _ScriptFormatter(settings, explainers, failures).format_script(successful_calls)


class _ScriptFormatter:
    """A formatter of the script for one view."""

    def __init__(
        self, settings: Settings, explainers: ExplainersByName, failures: list[tuple[AnyPlannedCall, Exception]]
    ) -> None:
        self._settings = settings
        self._failures = failures
        self._explainers = explainers
        self._table = explainers[settings.model].scope.table
        self._expressions = ExpressionFormatter(settings)
        self._explainer_formatter = ExplainerFormatter(settings, explainers, self._expressions)

    def format_script(self, calls: list[AnyPlannedCall]) -> str:
        view_lines = [
            *self._format_failure_comments(),
            *self._format_plot_lines(calls),
            *self._format_assignments(calls),
            *self._format_widget_lines(),
        ]
        explainer_lines = self._explainer_formatter.format_statements()
        # Formatting records the definitions and required variables, so they are read last.
        definitions = [f"{name} = {expression}" for name, expression in self._expressions.definitions.items()]
        body = "\n".join([*explainer_lines, *definitions, *view_lines])
        header = ["# This code expects:"]
        header += [f"#   {name}: {description}" for name, description in self._expressions.required_variables.items()]
        return "\n".join([*header, *_format_imports(body), "", body]) + "\n"

    def _format_failure_comments(self) -> list[str]:
        return [
            f"# Left out because of {type(error).__name__}: {self._format_call(call)}"
            for call, error in self._failures
            if call.is_drawn or call.role in _ASSIGNED_ROLES
        ]

    def _has_failure(self, role: roles.Role[object]) -> bool:
        return any(call.role == role for call, _ in self._failures)

    def _format_plot_lines(self, calls: list[AnyPlannedCall]) -> list[str]:
        """Return the lines that compute the drawn results and pass them to ``plot``."""
        items = [self._format_result_item(call) for call in calls if call.is_drawn]
        lines = ["results = [", *_format_item_lines(dict.fromkeys(items)), "]"]
        if items:
            lines.append(f"plot({', '.join(['*results', *self._format_plot_keywords(calls)])})")
        return lines

    def _format_result_item(self, call: AnyPlannedCall) -> str:
        name = self._format_result_name(call)
        expression = self._format_call(call)
        if call.role == roles.SUMMARY and not self._has_failure(roles.SUMMARY):
            # The items of all the features are identical, and are deduplicated.
            method_call = replace(call.method_call, args=(VariableName("feature"),))
            comprehension = f"{self._format_call(replace(call, method_call=method_call))} for feature in ex.features"
            expression = f"[{comprehension}]" if name else f"*({comprehension})"
        return f"{{{name}: {expression}}}" if name else expression

    def _format_result_name(self, call: AnyPlannedCall) -> str:
        """Return the dict key by which ``plot`` labels the result, or "" if it labels it by its output."""
        if not self._explainer_formatter.has_named_explainers or self._settings.show_all_outputs:
            return ""
        if self._settings.view == "overview" and len(self._explainers) > 1:
            return self._expressions.format_value(call.model_names[-1])  # A comparison has the other model's name.
        if self._settings.view == "effect" and call.role in _NAMED_ROLES:
            return self._expressions.format_value(call.model_name)
        return ""

    def _format_plot_keywords(self, calls: list[AnyPlannedCall]) -> list[str]:
        settings = self._settings
        if settings.view == "overview":
            required_role = _RANKING_ROLES.get(settings.rank_by, roles.SUMMARY)
            if any(call.role == required_role for call in calls):
                return self._format_changed_options(["rank_by", "page", "threshold"])
            return self._format_changed_options(["page", "threshold"])
        if settings.view != "effect":
            return []
        keywords = self._format_changed_options([*list_options_invalidating("layout"), "threshold"])
        if settings.refit_bands and not settings.bands:
            keywords.append("bands=True")
        return [*keywords, "data=True"]

    def _format_assignments(self, calls: list[AnyPlannedCall]) -> list[str]:
        """Return the lines that compute the results that the widget displays as text."""
        lines = [f"{call.role.name} = {self._format_call(call)}" for call in calls if call.role in _ASSIGNED_ROLES]
        readings = [self._format_call(call) for call in calls if call.role == roles.READING]
        if readings:
            lines += ["readings = [", *_format_item_lines(readings), "]"]
        return lines

    def _format_widget_lines(self) -> list[str]:
        arguments = ["explainers" if self._explainer_formatter.has_named_explainers else "ex"]
        arguments += self._format_changed_options(DISPLAY_OPTION_NAMES)
        if self._settings.show_all_outputs and self._settings.methods == OPTIONS["methods"].initial_value:
            arguments.append(f"methods={self._settings.methods!r}")  # The option would turn off CP and ICE.
        # The widget enables these two by default for a table with an exposure and for a model with bands.
        if self._table.exposure is not None and not self._settings.observed:
            arguments.append("observed=False")
        if not self._settings.bands and any(explainer.scope.has_model_bands for explainer in self._explainers.values()):
            arguments.append("bands=False")
        return [
            "",
            "# The same view, live:",
            "widget = ExplainerWidget(",
            *_format_item_lines(arguments),
            ")",
            "widget",
        ]

    def _format_changed_options(self, option_names: Iterable[str]) -> list[str]:
        """Return a keyword argument for each option that differs from its initial value."""
        keywords = []
        for name in option_names:
            value = getattr(self._settings, name)
            if value != OPTIONS[name].initial_value:
                keywords.append(f"{name}={self._expressions.format_value(value)}")
        return keywords

    def _format_call(self, call: AnyPlannedCall) -> str:
        arguments = tuple(
            VariableName(self._format_explainer(call, argument.model_name))
            if isinstance(argument, ExplainerArgument)
            else argument
            for argument in call.method_call.args
        )
        receiver = self._format_explainer(call, call.model_name)
        return self._expressions.format_method_call(receiver, replace(call.method_call, args=arguments))

    def _format_explainer(self, call: AnyPlannedCall, model_name: Hashable) -> str:
        """Return the expression for the explainer ``model_name`` with the output, refits and sample of ``call``."""
        expression = "ex"
        if model_name != self._settings.model:
            expression = f"explainers[{self._expressions.format_value(model_name)}]"
        if call.output_name != self._settings.output:
            expression += f".for_output({self._expressions.format_value(call.output_name)})"
        if call.curve_role in REFIT_BAND_ROLES and self._settings.refit_bands and self._settings.view == "effect":
            expression += self._format_refit_bands_call(model_name)
        if 0 < call.sample_size < self._explainers.get(model_name, self._table).n_rows:
            expression += f".sample({call.sample_size})"
        return expression

    def _format_refit_bands_call(self, model_name: Hashable) -> str:
        if get_refits_for_bands(self._explainers, model_name) is None:
            return ""
        if not self._explainers[model_name].scope.segment.is_separate_table:
            return ".bootstrap()"
        training_name = find_training_explainer_name(self._explainers, model_name)
        return f".bootstrap(train=explainers[{self._expressions.format_value(training_name)}])"


def _format_item_lines(items: Iterable[str]) -> list[str]:
    return [f"    {item}," for item in items]


def _format_imports(body: str) -> list[str]:
    """Return the imports that ``body`` needs. A ``repr`` can nest other classes, so the text is searched."""
    lines = [f"from {module} import {name}" for name, module in _MODULES_BY_CLASS_NAME.items() if f"{name}(" in body]
    lines += [f"import {module}" for module in _MODULE_NAMES if f"{module}." in body]
    return [*lines, "from effect_widgets import Explainer, ExplainerWidget, plot"]
