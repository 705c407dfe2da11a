"""Refits of CatBoost's estimators."""

from typing import Any

from effect_widgets._typing import Estimator
from effect_widgets.models.refitting.estimators import EstimatorRefitter, FitSettings

_ROUND_PARAMETERS = (
    "n_estimators",
    "num_boost_round",
    "num_trees",
    "early_stopping_rounds",
    "use_best_model",
    "best_model_min_trees",
    "od_wait",
    "od_type",
    "od_pval",
)
_LOGGING_PARAMETERS = ("verbose", "logging_level", "verbose_eval", "silent", "metric_period")
_RESOLVED_PARAMETERS = (
    "learning_rate",
    "l2_leaf_reg",
    "leaf_estimation_iterations",
    "max_ctr_complexity",
    "boosting_type",
    "bootstrap_type",
    "subsample",
    "random_seed",
)
"""The parameters that are read from the fit. Most have defaults that depend on the counts of rounds and rows."""
_RESOLVED_ALIASES = ("eta", "reg_lambda", "random_state")


class CatBoostRefitter(EstimatorRefitter):
    """A CatBoost estimator. Its clone has the rounds that it kept and the defaults that it resolved."""

    offset_parameter = "baseline"

    def list_clones(self) -> list[Estimator]:
        estimator = self.estimator
        parameters: dict[str, Any] = estimator.get_params()
        if estimator.is_fitted():
            replaced_names = (*_ROUND_PARAMETERS, *_RESOLVED_ALIASES)
            parameters = {name: value for name, value in parameters.items() if name not in replaced_names}
            resolved = estimator.get_all_params()
            parameters |= {name: resolved[name] for name in _RESOLVED_PARAMETERS if name in resolved}
            parameters["iterations"] = estimator.tree_count_
            feature_indices = {
                "cat_features": estimator.get_cat_feature_indices(),
                "text_features": estimator.get_text_feature_indices(),
                "embedding_features": estimator.get_embedding_feature_indices(),
            }
            # scikit-learn's clone, which a wrapper calls, accepts a tuple here but not a list.
            parameters |= {name: tuple(indices) for name, indices in feature_indices.items() if indices}
        parameters = {name: value for name, value in parameters.items() if name not in _LOGGING_PARAMETERS}
        parameters |= {"logging_level": "Silent", "allow_writing_files": False}
        if type(estimator).__name__ == "CatBoost":
            return [type(estimator)(parameters)]
        return [type(estimator)(**parameters)]

    def apply_settings(self, settings: FitSettings) -> None:
        parameters = self.estimator.get_params()
        changes: dict[str, object] = {}
        if settings.seed is not None:
            changes["random_state" if "random_state" in parameters else "random_seed"] = settings.seed
        if "l2_leaf_reg" in parameters:
            changes["l2_leaf_reg"] = parameters["l2_leaf_reg"] * settings.observation_fraction
        self.estimator.set_params(**changes)
