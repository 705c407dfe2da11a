"""Refits of LightGBM's scikit-learn estimators."""

from collections.abc import Mapping
from typing import Any

from effect_widgets._typing import Estimator
from effect_widgets.models.refitting.estimators import EstimatorRefitter, FitSettings, scale_row_count

_ROUND_ALIASES = (
    "num_iterations",
    "num_iteration",
    "n_iter",
    "num_tree",
    "num_trees",
    "num_round",
    "num_rounds",
    "nrounds",
    "num_boost_round",
    "max_iter",
)
_EARLY_STOPPING_ALIASES = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")
_CATEGORICAL_ALIASES = (
    "categorical_feature",
    "cat_feature",
    "categorical_column",
    "cat_column",
    "categorical_features",
)
_ROW_COUNT_PARAMETERS = (
    "min_child_samples",
    "min_data_in_leaf",
    "min_data_per_leaf",
    "min_data",
    "min_samples_leaf",
    "min_data_per_group",
)
_LOSS_SUM_PARAMETERS = (
    "min_child_weight",
    "min_sum_hessian_in_leaf",
    "min_sum_hessian_per_leaf",
    "min_sum_hessian",
    "min_hessian",
    "reg_alpha",
    "lambda_l1",
    "l1_regularization",
    "reg_lambda",
    "lambda_l2",
    "lambda",
    "l2_regularization",
    "min_split_gain",
    "min_gain_to_split",
    "cat_l2",
    "cat_smooth",
)
_UNLISTED_DEFAULTS = {"min_data_per_group": 100, "cat_l2": 10.0, "cat_smooth": 10.0}
"""The defaults of those parameters that ``get_params`` omits."""


class LightGBMRefitter(EstimatorRefitter):
    """A LightGBM estimator. Its clone has the rounds that it kept and the categories that it was given."""

    offset_parameter = "init_score"

    def list_clones(self) -> list[Estimator]:
        estimator = self.estimator
        parameters = estimator.get_params(deep=False)
        replaced_names = ["verbosity"]
        changes: dict[str, object] = {"verbose": -1}
        if estimator.__sklearn_is_fitted__():
            booster = estimator.booster_
            replaced_names += [*_ROUND_ALIASES, *_EARLY_STOPPING_ALIASES]
            changes["n_estimators"] = max(booster.best_iteration, 0) or self._count_requested_rounds()
            if categorical_indices := booster.params.get("categorical_column"):
                # As a constructor parameter, it reaches the estimator inside any wrapper.
                replaced_names += _CATEGORICAL_ALIASES
                changes["categorical_column"] = list(categorical_indices)
        parameters = {name: value for name, value in parameters.items() if name not in replaced_names}
        clone = type(estimator)(**parameters)
        if hasattr(estimator, "_metadata_request"):
            clone._metadata_request = estimator._metadata_request
        return [clone.set_params(**changes)]

    def _count_requested_rounds(self) -> int:
        """Return the rounds under any alias. The booster has fewer if it ran out of splits, which a refit may not."""
        return int(self.estimator.booster_.params.get("num_iterations") or self.estimator.n_estimators)

    def read_training_statistics(self) -> dict[str, float]:
        """Return the mean Hessian in the first tree. Without weights it is the same for every bagged subset."""
        booster: Estimator = getattr(self.estimator, "booster_", self.estimator)
        root = booster.dump_model(num_iteration=1)["tree_info"][0]["tree_structure"]
        if not root.get("internal_count"):
            return {}
        return {"mean_hessian": root["internal_weight"] / root["internal_count"]}

    def apply_settings(self, settings: FitSettings) -> None:
        super().apply_settings(settings)
        self.estimator.set_params(verbose=-1)

    def _build_seed_parameters(self, parameters: Mapping[str, Any], seed: int | None) -> dict[str, object]:
        if seed is None:  # The default seeds are constants.
            return {}
        return dict.fromkeys(["random_state", *(name for name in parameters if name.endswith("seed"))], seed)

    def _scale_parameters(self, parameters: Mapping[str, Any], settings: FitSettings) -> dict[str, object]:
        changes: dict[str, object] = {}
        for name, value in {**_UNLISTED_DEFAULTS, **parameters}.items():
            if value is not None and name in _ROW_COUNT_PARAMETERS:
                changes[name] = scale_row_count(value, settings.row_fraction)
            elif value is not None and name in _LOSS_SUM_PARAMETERS:
                changes[name] = value * settings.observation_fraction
        return changes
