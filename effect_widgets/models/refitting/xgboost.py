"""Refits of XGBoost's scikit-learn estimators."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from effect_widgets._typing import Estimator
from effect_widgets.models.refitting.estimators import EstimatorRefitter, FitSettings, list_base_class_names

_LOSS_SUM_DEFAULTS = {"min_child_weight": 1.0, "reg_lambda": 1.0, "reg_alpha": 0.0, "gamma": 0.0}
"""The parameters that are compared with sums over the rows, and their defaults."""
_ALIASES = {"reg_lambda": "lambda", "reg_alpha": "alpha", "gamma": "min_split_loss"}


def _compute_tree_depth(tree: Mapping[str, Any]) -> int:
    depths = [0]
    for parent_index in tree["parents"][1:]:
        depths.append(depths[parent_index] + 1 if parent_index < len(depths) else 0)  # Else the node was pruned.
    return max(depths)


def _infer_tree_parameters(booster: Estimator) -> dict[str, object]:
    """Read the depth and learning rate from the trees, since a saved model omits its training parameters."""
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"].get("model", {}).get("trees")
    if not trees:
        return {}
    parameters: dict[str, object] = {"max_depth": max(map(_compute_tree_depth, trees))}
    weights = np.array(trees[0]["base_weights"])
    if len(weights) == len(trees[0]["left_children"]):
        # A leaf's value is its weight times the learning rate.
        leaf_index = np.argmax(np.abs(weights) * np.equal(trees[0]["left_children"], -1))
        if weights[leaf_index]:
            parameters["learning_rate"] = float(f"{trees[0]['split_conditions'][leaf_index] / weights[leaf_index]:.6g}")
    return parameters


class XGBoostRefitter(EstimatorRefitter):
    """An XGBoost estimator. Its clone has the rounds that it kept."""

    offset_parameter = "base_margin"

    def list_clones(self) -> list[Estimator]:
        from sklearn.base import clone

        estimator = self.estimator
        is_forest = bool(list_base_class_names(estimator, "xgboost") & {"XGBRFRegressor", "XGBRFClassifier"})
        if is_forest or not estimator.__sklearn_is_fitted__():
            return [clone(estimator)]
        booster = estimator.get_booster()
        round_count = getattr(estimator, "best_iteration", booster.num_boosted_rounds() - 1) + 1
        schedulers = [item for item in estimator.callbacks or () if type(item).__name__ == "LearningRateScheduler"]
        changes = {"n_estimators": round_count, "early_stopping_rounds": None, "callbacks": schedulers or None}
        candidates: list[dict[str, object]] = [{}]
        # load_model sets base_score to its fitted value, and restores no training parameter.
        if estimator.base_score is not None and estimator.learning_rate is None and estimator.max_depth is None:
            inferred = _infer_tree_parameters(booster)
            candidates = [{"base_score": None}, {**inferred, "base_score": None}, {}, inferred]
            if inferred.get("learning_rate") == 1:  # Older releases, such as 3.2, store a leaf's weight already scaled.
                candidates.append({**inferred, "base_score": None, "learning_rate": None})
        return [clone(estimator).set_params(**changes, **candidate) for candidate in candidates]

    def read_training_statistics(self) -> dict[str, float]:
        """Return the base score, which is by default the weighted mean of y."""
        return {"base_score": float(np.ravel(getattr(self.estimator, "intercept_", 0))[0])}

    def _build_seed_parameters(self, parameters: Mapping[str, Any], seed: int | None) -> dict[str, object]:
        if seed is None:  # The default seed is a constant.
            return {}
        return {name: seed for name in ("random_state", "seed") if name in parameters}

    def _scale_parameters(self, parameters: Mapping[str, Any], settings: FitSettings) -> dict[str, object]:
        if parameters.get("booster") == "gblinear":  # Its penalties are relative to the mean loss.
            return {}
        changes: dict[str, object] = {}
        for name, default in _LOSS_SUM_DEFAULTS.items():
            given_name = _ALIASES[name] if _ALIASES.get(name) in parameters else name
            value = parameters.get(given_name)
            changes[given_name] = (default if value is None else value) * settings.observation_fraction
        return changes
