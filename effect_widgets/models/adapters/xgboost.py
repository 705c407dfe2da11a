"""XGBoost's ``Booster`` and scikit-learn estimators."""

import json
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from effect_widgets._typing import Estimator, FloatArray, NativeTable
from effect_widgets.models.adapters import _objectives as objectives
from effect_widgets.models.adapters._base import PredictFunction, StateReader, to_missing_codes
from effect_widgets.models.adapters._boosting import BoostingAdapter
from effect_widgets.models.libraries import is_library_class
from effect_widgets.notes import Note, NoteKind

_LOG_LINK_OBJECTIVES = ("count:poisson", "reg:gamma", "reg:tweedie")
_LINK_NAME_BY_OBJECTIVE = {
    **dict.fromkeys((*_LOG_LINK_OBJECTIVES, "survival:aft", "survival:cox"), "log"),
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "logit"),
}
_STATISTICS_BY_OBJECTIVE = {
    "binary:logitraw": (objectives.LOG_ODDS,),
    "reg:normal": (objectives.MEAN, objectives.LOG_VARIANCE),
    "survival:cox": (objectives.HAZARD_RATIO,),
    **dict.fromkeys(("rank:map", "rank:ndcg", "rank:pairwise"), (objectives.RANKING_SCORE,)),
}
_BIASED_OBJECTIVES = (
    "reg:absoluteerror",
    "reg:pseudohubererror",
    "reg:squaredlogerror",
    "reg:squaredlog1perror",
    "survival:aft",
)


def _predict_with_booster(booster: Estimator, X: NativeTable, **predict_kwargs: bool) -> FloatArray:
    import xgboost

    if isinstance(X, np.ndarray):
        feature_names = booster.feature_names
    else:
        feature_names = None
    matrix = xgboost.DMatrix(X, enable_categorical=True, feature_names=feature_names)
    return booster.predict(matrix, **predict_kwargs)


def _serialize_last_round(booster: Estimator) -> bytearray:
    """Serialize the last round, which depends on all earlier ones. A linear booster cannot be sliced by round."""
    from xgboost.core import XGBoostError

    round_count = booster.num_boosted_rounds()
    if round_count and "gblinear" not in booster.save_config():
        with suppress(XGBoostError):  # Slicing also fails for a deprecated objective, such as reg:linear.
            return booster[round_count - 1 : round_count].save_raw()
    return booster.save_raw()


class XGBoostAdapter(BoostingAdapter):
    """An XGBoost ``Booster``, or one of the estimators that wrap it."""

    priority = 70

    def _get_booster(self) -> Estimator:
        if hasattr(self.estimator, "get_booster"):
            return self.estimator.get_booster()
        return self.estimator

    def _read_learner_config(self) -> dict[str, Any]:
        return json.loads(self._get_booster().save_config())["learner"]

    def read_objective(self) -> tuple[str, int]:
        config = self._read_learner_config()
        return config["objective"]["name"], int(config["learner_model_param"]["num_class"])

    def get_predict_function(self) -> PredictFunction:
        if self.is_native_booster:
            return partial(_predict_with_booster, self.estimator)
        return super().get_predict_function()

    def get_probability_function(self) -> PredictFunction | None:
        objective_name, _ = self.read_objective()
        if objective_name == "binary:hinge":  # predict_proba returns the predicted labels.
            return None
        if self.is_native_booster and objective_name == "multi:softmax":  # predict returns labels.
            return lambda X: softmax(_predict_with_booster(self.estimator, X, output_margin=True), axis=1)
        return super().get_probability_function()

    def get_raw_score_function(self) -> PredictFunction:
        if self.is_native_booster:
            return partial(_predict_with_booster, self.estimator, output_margin=True)
        return partial(self.estimator.predict, output_margin=True)

    def get_prediction_dtype(self) -> type[np.floating]:
        return np.float32

    def is_multilabel(self) -> bool:
        target_count = int(self._read_learner_config()["learner_model_param"]["num_target"])
        return target_count > 1 and self.get_class_labels() is not None

    def build_prediction_note(self) -> Note | None:
        if not self.is_native_booster:
            return None
        best_iteration = self.estimator.attr("best_iteration")
        round_count = self.estimator.num_boosted_rounds()
        if best_iteration is None or int(best_iteration) + 1 >= round_count:
            return None
        return Note.create(
            NoteKind.BEST_ITERATION_IGNORED, round_count=round_count, best_round_count=int(best_iteration) + 1
        )

    def find_categorical_columns(self, column_count: int) -> Sequence[int]:
        feature_types = self._get_booster().feature_types or ()
        return [index for index, feature_type in enumerate(feature_types) if feature_type == "c"]

    def get_missing_codes(self) -> tuple[Hashable, ...]:
        # A native booster has none, because ``missing`` belongs to its DMatrix.
        return to_missing_codes(getattr(self.estimator, "missing", None))

    def get_link_function_name(self) -> str:
        return _LINK_NAME_BY_OBJECTIVE.get(self.read_objective()[0], "identity")

    def get_objective(self) -> objectives.Objective:
        config = self._read_learner_config()["objective"]
        setting = objectives.format_setting("objective", config["name"])
        for kind in ("quantile", "expectile"):
            if parameters := config.get(f"{kind}_loss_param"):
                levels = [float(level) for level in parameters[f"{kind}_alpha"].strip("[]()").split(",") if level]
                return objectives.build_quantile_objective(setting, levels, kind)
        if config["name"] in _BIASED_OBJECTIVES:
            return objectives.Objective(bias_settings=(setting,))
        return objectives.Objective(_STATISTICS_BY_OBJECTIVE.get(config["name"], ()))

    def list_class_weightings(self) -> list[objectives.ClassWeighting]:
        # The configuration has this parameter only if the objective uses it.
        weight = self._read_learner_config()["objective"].get("reg_loss_param", {}).get("scale_pos_weight")
        if weight is None:
            return []
        return [objectives.ClassWeighting(f"scale_pos_weight={float(weight):g}", [1, float(weight)])]

    def get_decision_threshold(self, target_index: int) -> objectives.DecisionThreshold | None:
        # XGBClassifier.predict compares the objective's output with 0.5, even if that is a margin.
        if hasattr(self.estimator, "predict_proba") and self.read_objective()[0] == "binary:logitraw":
            return objectives.DecisionThreshold(0.5, is_probability=False)
        return None

    def get_base_rate(self) -> float | None:
        config = self._read_learner_config()
        base_scores = np.ravel(json.loads(config["learner_model_param"]["base_score"]))
        if config["objective"]["name"] in _LOG_LINK_OBJECTIVES:
            return float(base_scores[0])
        return None

    def get_fitted_flag(self) -> bool:
        # XGBoost 2.1 fails scikit-learn's check_is_fitted.
        return self.is_native_booster or self.estimator.__sklearn_is_fitted__()

    def get_state_reader(self) -> StateReader | None:
        booster = self.estimator
        if not is_library_class(booster, "Booster"):
            return None
        return lambda: (booster.num_boosted_rounds(), booster.attributes(), booster.save_config())

    def get_root_state_reader(self) -> StateReader | None:
        # Booster.load_model changes no Python attribute.
        if not is_library_class(self.estimator, "Booster"):
            return None
        return partial(_serialize_last_round, self.estimator)


ADAPTER_CLASS = XGBoostAdapter
