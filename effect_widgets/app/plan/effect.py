"""The plan of the effect view: the curves of one feature."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TypedDict, Unpack

import numpy as np

from effect_widgets._typing import IntArray
from effect_widgets.app.plan.calls import AnyPlannedCall, CallOptions, MethodCall
from effect_widgets.app.plan.planner import Planner, Series, build_grid_argument
from effect_widgets.effects.plausibility.verdict import MAX_VERDICT_ROWS
from effect_widgets.explainer import AVERAGE_METHODS, Explainer
from effect_widgets.methods import METHOD_SPECS, SELECTABLE_METHODS
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.roles import Role
from effect_widgets.prediction.cache import MAX_CACHE_BYTES
from effect_widgets.results import Plausibility, Profile
from effect_widgets.settings import (
    PartialSelection,
    build_bin_arguments,
    build_grid_from_settings,
    get_encoded_reading_value,
    get_encoded_row_value,
    should_draw_slopes,
    should_list_color_features,
)

_MAX_PLAUSIBILITY_ROWS = 2_000
_MAX_COLOR_RANKING_ROWS = 10_000
_MAX_CORRELATED_SUMMARY_ROWS = 500

type _RowEdits = Mapping[Hashable, object] | None


class _CurveArguments(TypedDict):
    """The keywords that every method on a grid takes. None omits a keyword."""

    grid: object
    anchor: object
    slopes: bool | None
    ratio: bool | None


class EffectPlanner(Planner):
    """Plans the selected feature's curves, and the readings, verdict and rankings displayed with them."""

    def plan_view(self) -> None:
        self._plan_ice()
        for series in self.drawn_series:
            self._plan_averages(series)
        self._plan_groups()
        self._plan_profiles()
        self._plan_readings()
        if self.settings.plausibility:
            self._plan_plausibility()
        if self.settings.why:
            self._plan_method_diagrams()
        if should_list_color_features(self.settings):
            method_call = MethodCall.bind_arguments(Explainer.disagreement, self.feature.name)
            self.add_ranking_call(roles.RANKING, method_call, _MAX_COLOR_RANKING_ROWS)

    @cached_property
    def _curve_arguments(self) -> _CurveArguments:
        settings = self.settings
        grid = settings.grid or build_grid_argument(self.feature, settings.grid_size, settings.spacing)
        if should_draw_slopes(self.feature, settings):
            return {"grid": grid, "anchor": None, "slopes": True, "ratio": None}
        is_ratio = settings.ratio and settings.anchor is not None
        return {"grid": grid, "anchor": settings.anchor, "slopes": None, "ratio": is_ratio or None}

    def _plan_ice(self) -> None:
        """Plan every row's curve and prediction. Even undrawn, they keep the y axis fixed while the row changes."""
        settings = self.settings
        arguments = self._curve_arguments
        is_transformed = bool(arguments["slopes"] or arguments["ratio"])
        output = self.scope.output
        matrix_count = self.scope.stored_output_count
        if is_transformed or output.response:
            matrix_count += 2
        if output.complement_total is not None:
            matrix_count += 1
        bytes_per_row = 8 * (len(build_grid_from_settings(self.feature, settings)) + 4) * matrix_count
        sample_size = min(self.sample_size, MAX_CACHE_BYTES // bytes_per_row)
        if "cp" in settings.methods or "ice" in settings.methods:
            ice_call = MethodCall.bind_arguments(Explainer.ice, settings.feature, **arguments)
            is_drawn = "ice" in settings.methods
            self.add_sampled_call(roles.ICE, ice_call, key=settings.model, sample_size=sample_size, is_drawn=is_drawn)
        if "cp" in settings.methods and not is_transformed:
            predictions_call = MethodCall.bind_arguments(Explainer.predictions)
            self.add_sampled_call(roles.PREDICTIONS, predictions_call, sample_size=sample_size, is_drawn=False)

    def _plan_averages(self, series: Series) -> None:
        settings = self.settings
        model_name, output_name = series
        row_indices = self.explainers[model_name].scope.segment.sample_row_indices(self.sample_size)
        methods = [name for name in reversed(SELECTABLE_METHODS) if name in settings.methods and name in roles.AVERAGES]
        if settings.observed and self._has_distinct_outcomes(series, row_indices):
            methods.insert(0, "observed")
        for method in methods:
            function_name = method
            arguments: Mapping[str, object] = self._curve_arguments
            if METHOD_SPECS[method].resolution_parameter == "bins":
                if arguments["slopes"]:
                    function_name = METHOD_SPECS[method].slope_method
                if not function_name or not self._can_build_bins(row_indices):
                    continue
                bin_arguments = build_bin_arguments(self.feature, settings, len(row_indices))
                arguments = {**bin_arguments, "anchor": arguments["anchor"], "ratio": arguments["ratio"]}
            method_call = MethodCall.bind_arguments(AVERAGE_METHODS[function_name], settings.feature, **arguments)
            self.add_sampled_call(
                roles.AVERAGES[method], method_call, model_name=model_name, output_name=output_name, key=model_name
            )

    def _has_distinct_outcomes(self, series: Series, row_indices: IntArray) -> bool:
        """Return whether ``series`` needs its own observed curve. Models of the same rows and output share one."""
        model_name, output_name = series
        if output_name != self.settings.output and not self._has_own_target(output_name):
            return False
        row_mask = self.explainers[model_name].scope.segment.row_mask
        if row_mask is None:
            return model_name == self.settings.model or self.scope.segment.row_mask is not None
        for call in self.calls:
            if call.role == roles.AVERAGES["observed"] and output_name is not None and call.output_name == output_name:
                other_mask = self.explainers[call.model_name].scope.segment.row_mask
                if other_mask is not None and np.array_equal(other_mask, row_mask):
                    return False
        return self.table.y is not None and bool(self.table.y.iloc[row_indices].notna().any(axis=None))

    def _has_own_target(self, output_name: Hashable) -> bool:
        """Return whether an output has its own class or column of y, unlike one of several quantiles of a target."""
        output = next(output for output in self.scope.outputs if output.name == output_name)
        if self.table.y is None or not output.is_observable:
            return False
        return self.scope.output_kind != "prediction" or self.table.y.shape[1] > 1

    def _can_build_bins(self, row_indices: IntArray) -> bool:
        """Return False for a sample or segment that lacks the anchor's category, or has only missing values."""
        if len(row_indices) == self.table.n_rows:
            return True
        anchor = self._curve_arguments["anchor"]
        encoded_values = self.feature.encoded_values[row_indices]
        if self.feature.encoding.is_categorical and anchor is not None:
            return self.feature.encoding.encode_value(anchor) in encoded_values
        return bool(np.isfinite(encoded_values).any())

    def _plan_groups(self) -> None:
        settings = self.settings
        name = self.feature.name
        arguments = self._curve_arguments
        if settings.selection:
            groups_call = MethodCall.bind_arguments(
                Explainer.groups, name, {"selected": settings.selection}, **arguments
            )
        elif settings.regions:
            groups_call = MethodCall.bind_arguments(Explainer.regions, name, **arguments)
        elif settings.color_by is not None:
            groups_call = MethodCall.bind_arguments(Explainer.groups, name, settings.color_by, **arguments)
        else:
            return
        self.add_sampled_call(roles.GROUPS, groups_call)
        if settings.selection and not isinstance(settings.selection, PartialSelection):
            contrast_call = MethodCall.bind_arguments(Explainer.contrast, settings.selection)
            self.add_call(roles.CONTRAST, contrast_call, is_drawn=False)

    def _list_profile_series(self) -> list[Series]:
        """List the series that draw the selected row. Segments of one model give the same curve, so one suffices."""
        if self.settings.show_all_outputs:
            return self.output_series
        names_by_identity: dict[Hashable, Hashable] = {}
        for name in [*self.explainers, self.settings.model]:
            scope = self.explainers[name].scope
            if scope.segment.row_mask is None and self.scope.segment.row_mask is None:
                names_by_identity[name] = name
            else:
                names_by_identity[scope.model_key, scope.output.name] = name
        return [Series(name, self.settings.output) for name in names_by_identity.values()]

    def _get_pinned_edits(self) -> dict[int, _RowEdits]:
        """Return the edits of each pinned row. An edited selected row is omitted, since its what-if curve shows it."""
        settings = self.settings
        row_indices = [row for row in settings.pinned if row != settings.row or not settings.edits]
        return {row_index: settings.pinned_edits.get(row_index) for row_index in row_indices}

    def _bind_profile(self, row_index: int, edits: _RowEdits = None) -> MethodCall[Profile]:
        return MethodCall.bind_arguments(
            Explainer.ceteris_paribus, self.settings.feature, row_index, **self._curve_arguments, edits=edits
        )

    def _plan_profiles(self) -> None:
        settings = self.settings
        for row_index, edits in self._get_pinned_edits().items():
            self.add_call(roles.PINNED_PROFILE, self._bind_profile(row_index, edits), key=row_index)
        is_drawn = "cp" in settings.methods
        # The row card needs the selected model's profile even if it is not drawn.
        if is_drawn:
            series_list = self._list_profile_series()
        else:
            series_list = [Series(settings.model, settings.output)]
        profile_call = self._bind_profile(settings.row)
        for name, output_name in series_list:
            self.add_call(
                roles.PROFILE, profile_call, model_name=name, output_name=output_name, key=name, is_drawn=is_drawn
            )
        if settings.edits:
            self.add_call(roles.WHAT_IF, self._bind_profile(settings.row, settings.edits))
        if settings.threshold is not None:
            self._plan_crossings(settings.threshold)

    def _plan_crossings(self, threshold: float) -> None:
        """Search from the edited row. An applied suggestion is omitted, so that the list has its alternatives."""
        settings = self.settings
        edits = settings.edits if settings.typed_edits is None else settings.typed_edits
        method_call = MethodCall.bind_arguments(Explainer.crossings, settings.row, threshold, edits=edits or None)
        self.add_call(roles.CROSSINGS, method_call, stage="search")

    def _plan_readings(self) -> None:
        """Repeat each drawn curve at the reading point, since between grid points a line only interpolates."""
        encoded_value = get_encoded_reading_value(self.feature, self.settings)
        if not np.isfinite(encoded_value) or encoded_value in build_grid_from_settings(self.feature, self.settings):
            return
        grid = (self.feature.encoding.decode_value(encoded_value),)
        for call in list(self.calls):
            if not call.is_drawn or "grid" not in call.method_call.kwargs or call.role in (roles.ICE, roles.GROUPS):
                continue
            if encoded_value == self._get_encoded_profile_value(call):  # The profile has that prediction already.
                continue
            method_call = replace(call.method_call, kwargs={**call.method_call.kwargs, "grid": grid})
            self.calls.append(
                replace(
                    call,
                    role=roles.READING,
                    method_call=method_call,
                    key=call.result_key,
                    stage="reading",
                    is_drawn=False,
                )
            )

    def _get_encoded_profile_value(self, call: AnyPlannedCall) -> float | None:
        """Return the feature's encoded value in the row of a profile call, or None for any other call."""
        settings = self.settings
        if call.role == roles.PROFILE:
            return get_encoded_row_value(self.feature, settings.row, {})
        if call.role == roles.WHAT_IF:
            return get_encoded_row_value(self.feature, settings.row, settings.edits)
        if call.role == roles.PINNED_PROFILE and isinstance(call.key, int):
            return get_encoded_row_value(self.feature, call.key, settings.pinned_edits.get(call.key, {}))
        return None

    @property
    def _plausibility_sample_size(self) -> int:
        return min(self.scope.segment.n_rows, _MAX_PLAUSIBILITY_ROWS)

    def _add_plausibility_call(
        self, role: Role[Plausibility], arguments: Mapping[str, object], **options: Unpack[CallOptions]
    ) -> Plausibility | None:
        """Add a call of ``plausible``. It waits for the first draw if it has to fit the plausibility model."""
        if self.scope.has_plausibility_model(self.feature):
            options["stage"] = "immediate"
        else:
            options["stage"] = "data"
        arguments = {"grid": self._curve_arguments["grid"], **arguments}
        method_call = MethodCall.bind_arguments(Explainer.plausible, self.feature.name, **arguments)
        return self.add_call(role, method_call, **options)

    def _plan_plausibility(self) -> None:
        settings = self.settings
        sample_size = self._plausibility_sample_size
        self._add_plausibility_call(roles.PLAUSIBILITY, {}, sample_size=sample_size)
        verdict_call = MethodCall.bind_arguments(Explainer.verdict, self.feature.name)
        self.add_ranking_call(roles.VERDICT, verdict_call, MAX_VERDICT_ROWS)
        edits_by_row = self._get_pinned_edits()
        if "cp" in settings.methods:
            edits_by_row[settings.row] = None
        for row_index, edits in edits_by_row.items():
            if edits or row_index not in self.scope.segment.sample_row_indices(sample_size):
                self._add_plausibility_call(roles.ROW_PLAUSIBILITY, {"row": row_index, "edits": edits}, key=row_index)
        if settings.edits:
            arguments = {"row": settings.row, "edits": settings.edits}
            self._add_plausibility_call(roles.ROW_PLAUSIBILITY, arguments, key=roles.WHAT_IF)

    def _plan_method_diagrams(self) -> None:
        feature = self.feature
        encoded_value = get_encoded_reading_value(feature, self.settings)
        if feature.encoding.is_categorical:
            is_on_axis = encoded_value in feature.displayed_category_codes
        else:
            is_on_axis = np.isfinite(encoded_value)
        if not is_on_axis:
            encoded_value = build_grid_from_settings(feature, self.settings)[0]
        plausibility = self._add_plausibility_call(
            roles.READING_PLAUSIBILITY,
            {"grid": (feature.encoding.decode_value(encoded_value),)},
            sample_size=self._plausibility_sample_size,
            is_drawn=False,
        )
        if not plausibility or not plausibility.companions or "m_plot" not in self.settings.methods:
            return
        # A correlated feature biases the M-plot only if the model uses it.
        predictions_call = MethodCall.bind_arguments(Explainer.predictions)
        self.add_ranking_call(roles.REFERENCE_PREDICTIONS, predictions_call, _MAX_CORRELATED_SUMMARY_ROWS)
        for name in plausibility.companions:
            summary_call = MethodCall.bind_arguments(Explainer.summary, name)
            self.add_ranking_call(roles.CORRELATED_SUMMARY, summary_call, _MAX_CORRELATED_SUMMARY_ROWS, name)
