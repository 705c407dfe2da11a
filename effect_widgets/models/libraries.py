"""Recognition of library classes and wrappers by name, without importing any library."""

import pkgutil
from pathlib import Path

from effect_widgets._typing import Estimator

_ADAPTER_MODULES = pkgutil.iter_modules([str(Path(__file__).with_name("adapters"))])
LIBRARY_NAMES = tuple(module.name for module in _ADAPTER_MODULES if not module.name.startswith("_"))
"""The top-level packages that have an adapter."""
_SEARCH_CLASSES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")


def is_library_class(estimator: object, *class_names: str) -> bool:
    """Return whether ``estimator`` is exactly one of these library classes. A subclass may predict differently."""
    estimator_class = type(estimator)
    return estimator_class.__name__ in class_names and estimator_class.__module__.partition(".")[0] in LIBRARY_NAMES


def is_pipeline(estimator: object) -> bool:
    """Return whether ``estimator`` is a scikit-learn Pipeline or extends it, as imbalanced-learn's does."""
    return any((base.__module__, base.__name__) == ("sklearn.pipeline", "Pipeline") for base in type(estimator).__mro__)


def is_proxy_estimator(estimator: object) -> bool:
    """Return whether ``estimator`` is a search or a frozen estimator, which delegates all predictions to another."""
    return is_library_class(estimator, "FrozenEstimator", *_SEARCH_CLASSES)


def unwrap_estimator(estimator: Estimator) -> Estimator:
    """Return the estimator inside any searches and frozen estimators. It is None for an unfitted search."""
    if is_library_class(estimator, "FrozenEstimator"):
        return unwrap_estimator(estimator.estimator)
    if is_library_class(estimator, *_SEARCH_CLASSES):
        return unwrap_estimator(getattr(estimator, "best_estimator_", None))
    return estimator


def get_final_estimator(estimator: Estimator) -> Estimator:
    """Return the last step inside any pipelines, searches and frozen estimators."""
    estimator = unwrap_estimator(estimator)
    if is_pipeline(estimator):
        return get_final_estimator(estimator.steps[-1][1])
    return estimator
