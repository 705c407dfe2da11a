"""Converts the data of the effect view to its scene."""

from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from effect_widgets.plotting.scene import palette
from effect_widgets.plotting.scene.curve_styles import CurveStyle
from effect_widgets.plotting.scene.effect_layout import EffectLayout
from effect_widgets.plotting.scene.row_curves import RowCurve, find_out_of_range_encoded_values
from effect_widgets.plotting.scene.scene import Scene
from effect_widgets.plotting.views import roles
from effect_widgets.plotting.views.option_notes import collect_option_notes
from effect_widgets.plotting.views.roles import ResultKey, Role
from effect_widgets.plotting.views.series import SeriesStyler
from effect_widgets.plotting.views.view_data import ViewData
from effect_widgets.results import Curve, Curves, Plausibility, Profile
from effect_widgets.settings import list_options_invalidating

type ReadableCurve = tuple[ResultKey, Curve | Profile, CurveStyle]

_LAYOUT_KEY_OPTIONS = list_options_invalidating("results", "layout")
_WHAT_IF_STYLE = CurveStyle("what-if", palette.WHAT_IF_COLOR, "what if", marker="diamond")


class EffectPlot:
    """The plot of one feature's curves. It reuses the layout of any of ``previous_plots`` that fits."""

    def __init__(self, view_data: ViewData, *previous_plots: "EffectPlot | None") -> None:
        self.view_data = view_data
        self.settings = view_data.settings
        self.feature = view_data.table.get_feature(self.settings.feature)
        self.profile: Profile = view_data.selected_profile
        self.ice: Curves | None = view_data.get_result(roles.ICE, self.settings.model)
        self.plausibility: Plausibility | None = view_data.get_result(roles.PLAUSIBILITY)
        self._averages = view_data.get_averages()
        self._styler = SeriesStyler(view_data)
        self._row_curves_by_key = self._build_row_curves()
        self.row_curves = list(self._row_curves_by_key.values())
        """From back to front."""
        self._layout_key = self._compute_layout_key()
        reusable_layouts = (plot.layout for plot in previous_plots if plot and plot._layout_key == self._layout_key)
        self.layout: EffectLayout = next(reusable_layouts, None) or self._build_layout()

    @cached_property
    def scene(self) -> Scene:
        scene = self.layout.build_scene(self.row_curves, self.settings.threshold, self._get_drawn_crossings())
        notes = (*scene.notes, *self.view_data.notes, *collect_option_notes(self.view_data, self.layout))
        return replace(scene, notes=notes)

    def _get_drawn_crossings(self) -> pd.DataFrame | None:
        """Return the crossings, or None if an applied suggestion has replaced the curve that they lie on."""
        varied_value = {self.feature.name: None}
        typed_edits = (self.settings.typed_edits or {}) | varied_value
        if typed_edits not in (varied_value, self.settings.edits | varied_value):
            return None
        return self.view_data.get_result(roles.CROSSINGS)

    @property
    def readable_curves(self) -> list[ReadableCurve]:
        """The row curves and then the averages, from front to back."""
        curves: list[ReadableCurve] = [
            (key, row_curve.profile, row_curve.style) for key, row_curve in reversed(self._row_curves_by_key.items())
        ]
        role_order = [role for role, _ in self._averages]
        for role, series_key in sorted(self._averages, key=lambda key: -role_order.index(key[0])):
            curve = self._averages[role, series_key]
            curves.append(((role, series_key), curve, self._styler.create_style(curve.method, series_key)))
        return curves

    def _build_row_curves(self) -> dict[ResultKey, RowCurve]:
        """Return the curves of the pinned rows, the selected row and the what-if row, in that order."""
        view_data = self.view_data
        styles: dict[tuple[Role[Profile], Hashable], CurveStyle] = {}
        for row_index in self.settings.pinned:
            profile = view_data.get_result(roles.PINNED_PROFILE, row_index)
            if profile is not None:
                styles[roles.PINNED_PROFILE, row_index] = self._create_pinned_style(row_index, profile)
        if "cp" in self.settings.methods:
            for series_key in reversed(view_data.get_results_by_key(roles.PROFILE)):
                styles[roles.PROFILE, series_key] = self._styler.create_style("cp", series_key, self.profile.row_name)
        if view_data.get_result(roles.WHAT_IF):
            styles[roles.WHAT_IF, None] = replace(_WHAT_IF_STYLE, label=_WHAT_IF_STYLE.label + self._styler.row_suffix)
        plausibility_results = [
            *view_data.get_results_by_key(roles.PLAUSIBILITY).values(),
            *view_data.get_results_by_key(roles.ROW_PLAUSIBILITY).values(),
        ]
        return {
            key: RowCurve(view_data.get_required_result(*key), style, plausibility_results)
            for key, style in styles.items()
        }

    def _create_pinned_style(self, row_index: int, profile: Profile) -> CurveStyle:
        label = profile.row_name
        if self.feature.name in self.settings.pinned_edits.get(row_index, ()):
            # The curve varies this feature, so the label must not state its edited value.
            label = f"{self.view_data.table.row_labels.format_display_name(row_index)}, edited"
        return CurveStyle.from_pinned_index(self.settings.pinned.index(row_index), label + self._styler.row_suffix)

    def _compute_layout_key(self) -> tuple[object, ...]:
        """Return everything that ``layout`` depends on, with results compared by identity."""
        results = [
            self.ice,
            self.plausibility,
            self.view_data.get_result(roles.GROUPS),
            self.view_data.get_result(roles.PREDICTIONS),
            *self._averages.values(),
        ]
        return (
            [id(result) for result in results],
            [getattr(self.settings, name) for name in _LAYOUT_KEY_OPTIONS],
            bool(self.row_curves),
            find_out_of_range_encoded_values(self.row_curves),
            self.view_data.has_pending_refits,
        )

    def _build_layout(self) -> EffectLayout:
        settings = self.settings
        shows_ice = "ice" in settings.methods
        layout_options = {name: getattr(settings, name) for name in list_options_invalidating("layout")}
        if settings.refit_bands:
            layout_options["bands"] = not self.view_data.has_pending_refits
        styled_curves = [
            (curve, self._styler.create_style(curve.method, series_key))
            for (_, series_key), curve in self._averages.items()
        ]
        return EffectLayout(
            reference_result=self.profile,
            styled_curves=styled_curves,
            ice=self.ice if shows_ice else None,
            plausibility=self.plausibility,
            groups=self.view_data.get_result(roles.GROUPS) or (),
            feature=self.feature,
            histograms=[self.feature.histogram],
            range_only_results=[self.ice] if self.ice and not shows_ice else [],
            extra_y_values=self._compute_prediction_range(),
            extra_encoded_values=find_out_of_range_encoded_values(self.row_curves),
            has_row_curves=bool(self.row_curves),
            selected_suffix=self._styler.selected_suffix,
            **layout_options,
        )

    def _compute_prediction_range(self) -> list[float]:
        """Return the extremes of the rows' predictions, centered like ``ice``, or [] if there are none."""
        predictions = self.view_data.get_result(roles.PREDICTIONS)
        if predictions is None:
            return []
        if self.ice and self.ice.anchor_offsets is not None:
            predictions = predictions - self.ice.anchor_offsets
        predictions = predictions[np.isfinite(predictions)]
        if not len(predictions):
            return []
        return [float(predictions.min()), float(predictions.max())]
