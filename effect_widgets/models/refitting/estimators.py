"""Refits of an estimator that follows scikit-learn's conventions."""

import copy
import inspect
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from effect_widgets._typing import Estimator, NativeTable
from effect_widgets.models.refitting.errors import RefitError

type Keywords = tuple[str, ...]
"""The parameters of ``fit`` that all receive the same array, such as the weights for several steps of a pipeline."""

_MIN_ROW_COUNT_PARAMETERS = {"min_samples_leaf": 1, "min_samples_split": 2, "max_samples": 2, "n_neighbors": 1}
_PENALTY_PARAMETERS = {
    "_BaseRidge": "alpha",
    "KernelRidge": "alpha",
    "HuberRegressor": "alpha",
    "BaseHistGradientBoosting": "l2_regularization",
}
"""For the classes that add a penalty to the sum of the losses, rather than to their mean, its parameter."""
_INVERSE_PENALTY_CLASSES = {"LogisticRegression", "BaseLibSVM", "LinearSVC", "LinearSVR"}
_MIN_RANK_FRACTION = 0.9


class FitSettings(NamedTuple):
    """How one fit differs from the original."""

    seed: int | None = None
    """None keeps the estimator's own seeds."""
    row_fraction: float = 1.0
    """The fraction of the training rows that is fitted."""
    observation_fraction: float = 1.0
    """The same for the observations, of which a row with a count weight has several."""


def list_base_class_names(estimator: object, package: str) -> set[str]:
    """Return the names of the classes of ``package`` that ``estimator`` is an instance of."""
    return {base.__name__ for base in type(estimator).__mro__ if base.__module__.partition(".")[0] == package}


def is_cloneable_estimator(value: Any) -> bool:
    """Return whether ``value`` is an instance with scikit-learn's ``fit`` and ``get_params(deep)``."""
    if isinstance(value, type) or not hasattr(value, "fit") or not hasattr(value, "get_params"):
        return False
    try:
        inspect.signature(value.get_params).bind(deep=False)
    except TypeError:
        return False
    return True


def scale_row_count(row_count: int, fraction: float, min_count: int = 1) -> int:
    return max(int(row_count * fraction + 0.5), min(min_count, row_count))


def validate_design_rank(rank: int, model_rank: int) -> None:
    """Raise ValueError if the ``rank`` of a subsample leaves too many of the model's coefficients undetermined.

    A few are expected, where rare categories share their rows. They leave the other coefficients unchanged.
    """
    if rank < _MIN_RANK_FRACTION * model_rank:
        raise ValueError(f"its rows determine only {rank} of {model_rank} coefficients")


class EstimatorRefitter:
    """The knowledge needed to fit an estimator again. Only ``apply_settings`` modifies the estimator."""

    offset_parameter = "offset"
    """The parameter of ``fit`` that takes an offset on the link scale, if it has one."""

    def __init__(self, estimator: Estimator) -> None:
        self.estimator = estimator

    def validate_refittable(self) -> None:
        """Raise ``RefitError`` if the fit is known not to be repeatable."""
        if not is_cloneable_estimator(self.estimator):
            name = getattr(self.estimator, "__name__", type(self.estimator).__name__)
            raise RefitError(f"it ({name}) does not say how it was fitted")

    def list_children(self) -> list["EstimatorRefitter"]:
        """Return the refitters of the estimators among the parameters."""
        return []

    def list_descendants(self) -> list["EstimatorRefitter"]:
        """Return this refitter and those of all nested estimators."""
        return [self, *(descendant for child in self.list_children() for descendant in child.list_descendants())]

    def list_clones(self) -> list[Estimator]:
        """Return unfitted candidates for the original estimator, the most probable first."""
        from sklearn.base import clone

        estimator = self.estimator
        if not hasattr(estimator, "do_early_stopping_"):
            return [clone(estimator)]
        # "auto" depends on the row count, and a validation set that was passed to fit is not stored.
        clones = [clone(estimator).set_params(early_stopping=estimator.do_early_stopping_)]
        if estimator.do_early_stopping_:
            clones.append(clone(estimator).set_params(early_stopping=False, max_iter=estimator.n_iter_))
        return clones

    def reads_outcome_from_table(self) -> bool:
        """Return whether ``fit`` takes y as a column of X, as glum's does with a two-sided formula."""
        formula = self.estimator.get_params(deep=False).get("formula")
        return isinstance(formula, str) and "~" in formula and not formula.lstrip().startswith("~")

    def list_weight_keywords(self) -> list[Keywords]:
        """Return the ways in which ``fit`` may have received row weights without metadata routing."""
        if "sample_weight" in inspect.signature(self.estimator.fit).parameters:
            return [("sample_weight",)]
        return []

    def find_offset_keyword(self) -> str | None:
        if self.offset_parameter in inspect.signature(self.estimator.fit).parameters:
            return self.offset_parameter
        return None

    def find_routed_weight_keywords(self) -> Keywords:
        """Return the names under which the nested estimators request weights from scikit-learn's metadata routing."""
        keywords = set()
        for refitter in self.list_descendants():
            fit_request = getattr(getattr(refitter.estimator, "_metadata_request", None), "fit", None)
            alias = getattr(fit_request, "requests", {}).get("sample_weight")
            if alias:
                keywords.add("sample_weight" if alias is True else alias)
        return tuple(sorted(keywords))

    def apply_settings(self, settings: FitSettings) -> None:
        """Set the estimator's own parameters, but not those of nested estimators, for one silent fit."""
        parameters = self.estimator.get_params(deep=False)
        changes = self._build_seed_parameters(parameters, settings.seed)
        if parameters.get("verbose"):
            changes["verbose"] = 0
        if settings.observation_fraction < 1:
            changes |= self._scale_parameters(parameters, settings)
        if changes:
            self.estimator.set_params(**changes)

    def _build_seed_parameters(self, parameters: Mapping[str, Any], seed: int | None) -> dict[str, object]:
        """Seed the estimator and its cross-validation splitter. Neither may draw from numpy's global generator."""
        changes: dict[str, object] = {}
        if "random_state" in parameters and (seed is not None or parameters["random_state"] is None):
            changes["random_state"] = seed or 0
        splitter = copy.copy(parameters.get("cv"))
        is_random = hasattr(splitter, "random_state") and getattr(splitter, "shuffle", True)
        if splitter is not None and is_random and (seed is not None or splitter.random_state is None):
            splitter.random_state = seed or 0
            changes["cv"] = splitter
        return changes

    def _scale_parameters(self, parameters: Mapping[str, Any], settings: FitSettings) -> dict[str, object]:
        """Return the parameters that are in units of rows, scaled to the subsample.

        Otherwise a half would be regularized twice as strongly as the model, and would vary less than the model does.
        """
        class_names = list_base_class_names(self.estimator, "sklearn")
        changes: dict[str, object] = {}
        for name, min_count in _MIN_ROW_COUNT_PARAMETERS.items():
            if isinstance(parameters.get(name), int | np.integer):
                changes[name] = scale_row_count(parameters[name], settings.row_fraction, min_count)
        for class_name, name in _PENALTY_PARAMETERS.items():
            if class_name in class_names and name in parameters:
                changes[name] = np.multiply(parameters[name], settings.observation_fraction)
        if class_names & _INVERSE_PENALTY_CLASSES and isinstance(parameters.get("C"), Real):
            changes["C"] = parameters["C"] / settings.observation_fraction
        elif "LogisticRegression" in class_names and "alpha" in parameters:  # Since scikit-learn 1.10.
            changes["alpha"] = parameters["alpha"] * settings.observation_fraction
        return changes

    def read_training_statistics(self) -> dict[str, float]:
        """Return the numbers that the fitted estimator records about its training rows, such as their count."""
        estimator = self.estimator
        if not list_base_class_names(estimator, "sklearn"):
            return {}
        first_member = next(iter(getattr(estimator, "estimators_", ())), estimator)
        if isinstance(first_member, np.ndarray):  # Gradient boosting has a tree for each class.
            first_member = first_member[0]
        if hasattr(first_member, "tree_") and hasattr(first_member.tree_, "weighted_n_node_samples"):
            return {"weight_sum": first_member.tree_.weighted_n_node_samples[0]}
        if hasattr(estimator, "t_") and getattr(estimator, "n_iter_", None):
            # t_ counts the rows of all epochs, from 1 in a linear model and from 0 in a network.
            return {"row_count": (estimator.t_ - 1) // estimator.n_iter_}
        return {}

    def get_design_rank(self) -> int | None:
        """Return the rank of the training data if the coefficients are unique only at full rank."""
        if "LinearRegression" in list_base_class_names(self.estimator, "sklearn"):
            return getattr(self.estimator, "rank_", None)
        return None

    def is_unpenalized_logit(self) -> bool:
        if "LogisticRegression" not in list_base_class_names(self.estimator, "sklearn"):
            return False
        parameters = self.estimator.get_params()
        return parameters.get("penalty", "l2") is None or parameters.get("C") == np.inf or parameters.get("alpha") == 0

    def has_separated_classes(self, X: NativeTable, y: np.ndarray | None) -> bool:
        """Return whether the fit to ``X`` and ``y`` has no finite optimum, as it classifies every row correctly."""
        return y is not None and self.is_unpenalized_logit() and np.array_equal(self.estimator.predict(X), y)
