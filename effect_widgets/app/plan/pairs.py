"""The plan of the pairs view: a surface over two features, and the ranking of interactions."""

from collections.abc import Callable, Hashable
from typing import cast

import numpy as np

from effect_widgets.app.plan.calls import MethodCall
from effect_widgets.app.plan.planner import Planner, build_grid_argument
from effect_widgets.explainer import Explainer
from effect_widgets.plotting.views import roles
from effect_widgets.results import Surface

_MAX_INTERACTION_ROWS = 1_000
_GRID_SIZE = 24
_BIN_COUNT = 12

# The overloads of these methods cannot express that a pair of features always gives a surface.
_compute_pdp_surface = cast("Callable[..., Surface]", Explainer.pdp)
_compute_ale_surface = cast("Callable[..., Surface]", Explainer.ale)


class PairsPlanner(Planner):
    """Plans the surface of the selected pair, which by default is the strongest interaction."""

    def plan_view(self) -> None:
        other_features = self.table.list_other_features(self.feature)
        if not other_features:
            raise ValueError("Pairs need two features that can be varied, and this table has one.")
        interactions_call = MethodCall.bind_arguments(Explainer.interactions)
        ranking = self.add_ranking_call(roles.RANKING, interactions_call, _MAX_INTERACTION_ROWS)
        if self.settings.pair:
            pair = self.settings.pair
        elif ranking is None:
            pair = (self.settings.feature, other_features[0].name)
        else:
            pair = (ranking["feature"][0], ranking["other"][0])
        if self.settings.pair_method == "pdp":
            self._plan_pdp(pair)
        else:
            self._plan_ale(pair)

    def _plan_pdp(self, pair: tuple[Hashable, ...]) -> None:
        grids = tuple(build_grid_argument(self.table.get_feature(name), _GRID_SIZE, "auto") for name in pair)
        grid = _GRID_SIZE if grids == (_GRID_SIZE, _GRID_SIZE) else grids
        method_call = MethodCall.bind_arguments(_compute_pdp_surface, pair, grid=grid)
        self.add_sampled_call(roles.SURFACE, method_call, key=self.settings.model)

    def _plan_ale(self, pair: tuple[Hashable, ...]) -> None:
        sample_size = self.sample_size
        row_indices = self.scope.segment.sample_row_indices(sample_size)
        first_values, second_values = (self.table.get_feature(name).encoded_values[row_indices] for name in pair)
        if np.isnan(first_values + second_values).all():
            sample_size = self.table.n_rows  # Few rows have both values, and ALE predicts only those.
        method_call = MethodCall.bind_arguments(_compute_ale_surface, pair, bins=_BIN_COUNT)
        self.add_sampled_call(roles.SURFACE, method_call, key=self.settings.model, sample_size=sample_size)
