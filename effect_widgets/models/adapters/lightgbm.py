"""LightGBM's ``Booster`` and scikit-learn estimators."""

import re
from collections.abc import Hashable, Sequence
from functools import partial
from weakref import WeakKeyDictionary

from effect_widgets._typing import Estimator
from effect_widgets.models.adapters import _objectives as objectives
from effect_widgets.models.adapters._base import PredictFunction, StateReader
from effect_widgets.models.adapters._boosting import BoostingAdapter
from effect_widgets.models.libraries import is_library_class

_LINK_NAME_BY_OBJECTIVE = {
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "log"),
    **dict.fromkeys(("binary", "cross_entropy"), "logit"),
}
_PROBABILITY_OBJECTIVES = ("binary", "cross_entropy", "multiclass", "multiclassova")
_BIASED_OBJECTIVES = ("regression_l1", "huber", "fair", "mape", "cross_entropy_lambda")


_FIRST_ROUND_CACHE: WeakKeyDictionary[Estimator, tuple[object, str]] = WeakKeyDictionary()
"""Each booster's state and text. Several declarations are read from the text, which takes milliseconds to build."""


def _read_booster_state(booster: Estimator) -> object:
    return booster.num_trees(), booster.lower_bound(), booster.upper_bound()


class LightGBMAdapter(BoostingAdapter):
    """A LightGBM ``Booster``, or one of the estimators that wrap it."""

    priority = 60

    def _serialize_first_round(self) -> str:
        booster = self.estimator if self.is_native_booster else self.estimator.booster_
        state = _read_booster_state(booster)
        cached_state, text = _FIRST_ROUND_CACHE.get(booster, (None, ""))
        if cached_state != state:
            text = booster.model_to_string(num_iteration=1)
            _FIRST_ROUND_CACHE[booster] = (state, text)
        return text

    def _parse_model_header(self) -> dict[str, str]:
        """Parse the ``key=value`` lines that precede the trees in the booster's text format."""
        header = self._serialize_first_round().partition("\nTree=")[0]
        entries = (line.partition("=") for line in header.splitlines())
        return {key: value for key, _, value in entries}

    def _parse_parameters(self) -> dict[str, str]:
        """Parse the training parameters from the text format, where every alias is resolved. Booleans are 0 or 1."""
        text = self._serialize_first_round().partition("\nparameters:")[2]
        return dict(re.findall(r"^\[(\w+): (.*)\]$", text, re.MULTILINE))

    def read_objective(self) -> tuple[str, int]:
        # A booster that was loaded from a string may have no params.
        header = self._parse_model_header()
        return header.get("objective", "").partition(" ")[0], int(header["num_tree_per_iteration"])

    def get_raw_score_function(self) -> PredictFunction:
        return partial(self.estimator.predict, raw_score=True)

    def has_unbounded_probabilities(self) -> bool:
        return hasattr(self.estimator, "classes_") and self.read_objective()[0] not in _PROBABILITY_OBJECTIVES

    def get_column_names(self) -> list[str] | None:
        if self.is_native_booster:
            names = self.estimator.feature_name()
        else:
            names = self.estimator.feature_name_
        generated_names = [f"Column_{index}" for index in range(len(names))]
        return None if names == generated_names else list(names)

    def find_categorical_columns(self, column_count: int) -> Sequence[int]:
        # An entry is "[min:max]" for a numeric column, "none" for an unused one, and otherwise a list of categories.
        entries = self._parse_model_header()["feature_infos"].split()
        return [index for index, entry in enumerate(entries) if entry != "none" and not entry.startswith("[")]

    def get_missing_codes(self) -> tuple[Hashable, ...]:
        parameters = self._parse_parameters()
        if parameters.get("zero_as_missing") == "1" and parameters.get("use_missing") != "0":
            return (0,)
        return ()

    def get_link_function_name(self) -> str:
        return _LINK_NAME_BY_OBJECTIVE.get(self.read_objective()[0], "identity")

    def get_objective(self) -> objectives.Objective:
        name, *options = self._parse_model_header().get("objective", "").split(" ")
        setting = objectives.format_setting("objective", name)
        if name == "quantile":
            return objectives.build_quantile_objective(setting, [float(self._parse_parameters()["alpha"])])
        if name in ("lambdarank", "rank_xendcg"):
            return objectives.Objective((objectives.RANKING_SCORE,))
        if name in _BIASED_OBJECTIVES:
            return objectives.Objective(bias_settings=(setting,))
        if "sqrt" in options:
            return objectives.Objective(bias_settings=("reg_sqrt=True",))
        return objectives.Objective()

    def list_class_weightings(self) -> list[objectives.ClassWeighting]:
        weightings = []
        if hasattr(self.estimator, "classes_"):
            weightings += objectives.read_class_weight(self.estimator)
        parameters = self._parse_parameters()
        if parameters.get("objective") not in ("binary", "multiclassova"):
            return weightings
        weight = float(parameters["scale_pos_weight"])
        weightings.append(objectives.ClassWeighting(f"scale_pos_weight={weight:g}", [1, weight]))
        if parameters["is_unbalance"] == "1":
            weightings.append(objectives.ClassWeighting("is_unbalance=True"))
        if parameters["objective"] == "binary" and parameters["bagging_freq"] != "0":
            fractions = [float(parameters[f"{prefix}_bagging_fraction"]) for prefix in ("neg", "pos")]
            setting = f"neg_bagging_fraction={fractions[0]:g} and pos_bagging_fraction={fractions[1]:g}"
            weightings.append(objectives.ClassWeighting(setting, fractions))
        return weightings

    def get_state_reader(self) -> StateReader | None:
        booster = self.estimator
        if not is_library_class(booster, "Booster"):
            return None
        return partial(_read_booster_state, booster)


ADAPTER_CLASS = LightGBMAdapter
