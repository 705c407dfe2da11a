"""Refits of the estimators that contain others: pipelines, searches, ensembles and other meta-estimators."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

from effect_widgets._typing import Estimator
from effect_widgets.models.refitting.errors import RefitError
from effect_widgets.models.refitting.estimators import EstimatorRefitter, FitSettings, Keywords, is_cloneable_estimator

type RefitterFactory = Callable[[Estimator], EstimatorRefitter]
type ChildKey = tuple[str, int | None]
"""A parameter's name, and the index in it if it is a list of (name, estimator, ...) tuples."""


def find_children(estimator: Estimator) -> dict[ChildKey, Estimator]:
    """Return the estimators among the parameters of ``estimator``."""
    children: dict[ChildKey, Estimator] = {}
    for name, value in estimator.get_params(deep=False).items():
        if is_cloneable_estimator(value):
            children[name, None] = value
        elif isinstance(value, list | tuple):
            for index, entry in enumerate(value):
                if isinstance(entry, list | tuple) and len(entry) > 1 and is_cloneable_estimator(entry[1]):
                    children[name, index] = entry[1]
    return children


def _replace_children(estimator: Estimator, children: dict[ChildKey, Any]) -> Estimator:
    """Return a shallow copy of ``estimator`` with ``children``."""
    estimator = copy.copy(estimator)
    for (name, index), child in children.items():
        if index is None:
            setattr(estimator, name, child)
        else:
            entries = list(getattr(estimator, name))
            entries[index] = (entries[index][0], child, *entries[index][2:])
            setattr(estimator, name, entries)
    return estimator


class FrozenRefitter(EstimatorRefitter):
    """A ``FrozenEstimator`` inside another estimator, which stays as it was fitted."""

    def validate_refittable(self) -> None:
        if hasattr(self.estimator, "predict"):
            raise RefitError("it holds a frozen estimator, which a refit would not change")

    def list_clones(self) -> list[Estimator]:
        return [self.estimator]

    def list_weight_keywords(self) -> list[Keywords]:
        return []

    def apply_settings(self, settings: FitSettings) -> None:
        """Leave the estimator unchanged."""


class MetaEstimatorRefitter(EstimatorRefitter):
    """An estimator whose parameters include other estimators. ``create_refitter`` creates the refitters of those."""

    def __init__(self, estimator: Estimator, create_refitter: RefitterFactory) -> None:
        super().__init__(estimator)
        self._create_refitter = create_refitter
        self._children = find_children(estimator)

    def list_children(self) -> list[EstimatorRefitter]:
        return [self._create_refitter(child) for child in self._children.values()]

    def validate_refittable(self) -> None:
        for child in self.list_children():
            child.validate_refittable()

    def _find_fitted_child(self, key: ChildKey) -> Estimator:
        """Return a fitted copy of a child, which knows the settings that were chosen in ``fit``, or else the child."""
        estimator = self.estimator
        name, index = key
        child = self._children[key]
        if index is None:
            copies = [getattr(estimator, f"{name}_", None), *list(getattr(estimator, "estimators_", ()))[:1]]
            copies += [pair.estimator for pair in getattr(estimator, "calibrated_classifiers_", ())]
        else:
            child_name = getattr(estimator, name)[index][0]
            copies = [getattr(estimator, f"named_{name}_", {}).get(child_name)]
        return next((fitted for fitted in copies if type(fitted) is type(child)), child)

    def list_clones(self) -> list[Estimator]:
        """Return clones with the settings of the fitted children, and then one with the original children.

        The latter is right if each of several copies of a child, such as one for each fold, chose its own settings.
        """
        from sklearn.base import clone

        # The children are cloned separately, because clone rejects some CatBoost parameters.
        shell = clone(_replace_children(self.estimator, dict.fromkeys(self._children, "drop")))
        fitted_children = {key: self._find_fitted_child(key) for key in self._children}
        clones = []
        for children in (fitted_children, self._children):
            candidates = {key: self._create_refitter(child).list_clones() for key, child in children.items()}
            for index in range(max(map(len, candidates.values()))):
                selection = {key: options[min(index, len(options) - 1)] for key, options in candidates.items()}
                clones.append(_replace_children(shell, selection))
        clones_by_description: dict[str, Estimator] = {}
        for candidate in clones:
            clones_by_description.setdefault(self._describe_parameters(candidate), candidate)
        return list(clones_by_description.values())

    def _describe_parameters(self, estimator: Estimator) -> str:
        """Return text that is equal for equal clones. Unlike a ``repr``, it neither truncates nor has addresses."""
        descriptions = []
        for refitter in self._create_refitter(estimator).list_descendants():
            child_names = {name for name, _ in find_children(refitter.estimator)}
            parameters = refitter.estimator.get_params(deep=False)
            descriptions.append({name: value for name, value in parameters.items() if name not in child_names})
        return repr(descriptions)

    def list_weight_keywords(self) -> list[Keywords]:
        parameters = inspect.signature(self.estimator.fit).parameters.values()
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            return super().list_weight_keywords()
        # Further keywords go to the children, which may be pipelines with keywords of their own.
        alternatives: list[Keywords] = [("sample_weight",)]
        for child in self.list_children()[:1]:
            for keywords in child.list_weight_keywords():
                alternatives += [keywords, tuple(dict.fromkeys((*keywords, "sample_weight")))]
        return list(dict.fromkeys(alternatives))

    def read_training_statistics(self) -> dict[str, float]:
        if hasattr(self.estimator, "regressor_"):
            return self._create_refitter(self.estimator.regressor_).read_training_statistics()
        return super().read_training_statistics()

    def get_design_rank(self) -> int | None:
        if hasattr(self.estimator, "regressor_"):
            return self._create_refitter(self.estimator.regressor_).get_design_rank()
        return None


class PipelineRefitter(MetaEstimatorRefitter):
    """An estimator with ``steps``."""

    @property
    def _final_refitter(self) -> EstimatorRefitter:
        return self.list_children()[-1]

    def _list_step_keywords(self, key: ChildKey) -> list[Keywords]:
        step_name = self.estimator.steps[key[1]][0]
        alternatives = self._create_refitter(self._children[key]).list_weight_keywords()
        return [tuple(f"{step_name}__{keyword}" for keyword in keywords) for keywords in alternatives]

    def list_weight_keywords(self) -> list[Keywords]:
        """Return the keywords of the last step, and then those of all the steps that declare ``sample_weight``."""
        *earlier_keys, final_key = self._children
        alternatives = self._list_step_keywords(final_key)
        earlier_keywords = tuple(
            keyword
            for key in earlier_keys
            if "sample_weight" in inspect.signature(self._children[key].fit).parameters
            for keyword in self._list_step_keywords(key)[0]
        )
        if earlier_keywords:
            alternatives += [earlier_keywords + keywords for keywords in alternatives]
        return alternatives

    def find_offset_keyword(self) -> str | None:
        keyword = self._final_refitter.find_offset_keyword()
        if keyword is None:
            return None
        return f"{self.estimator.steps[-1][0]}__{keyword}"

    def read_training_statistics(self) -> dict[str, float]:
        return self._final_refitter.read_training_statistics()

    def get_design_rank(self) -> int | None:
        return self._final_refitter.get_design_rank()

    def is_unpenalized_logit(self) -> bool:
        return self._final_refitter.is_unpenalized_logit()
