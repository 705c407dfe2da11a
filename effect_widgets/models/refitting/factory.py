"""Selection of the refitter for an estimator, and the fit of a clone."""

import copy
from collections.abc import Mapping
from contextlib import ExitStack

import numpy as np

from effect_widgets._typing import Estimator, NativeTable
from effect_widgets.models.libraries import is_library_class, is_pipeline, is_proxy_estimator
from effect_widgets.models.refitting.catboost import CatBoostRefitter
from effect_widgets.models.refitting.estimators import (
    EstimatorRefitter,
    FitSettings,
    is_cloneable_estimator,
    list_base_class_names,
    validate_design_rank,
)
from effect_widgets.models.refitting.lightgbm import LightGBMRefitter
from effect_widgets.models.refitting.wrappers import (
    FrozenRefitter,
    MetaEstimatorRefitter,
    PipelineRefitter,
    find_children,
)
from effect_widgets.models.refitting.xgboost import XGBoostRefitter

_REFITTER_CLASSES = {"xgboost": XGBoostRefitter, "lightgbm": LightGBMRefitter, "catboost": CatBoostRefitter}


def create_refitter(model: Estimator) -> EstimatorRefitter:
    """Return the refitter of ``model``, or of the estimator that it freezes."""
    while is_library_class(model, "FrozenEstimator"):
        model = model.estimator
    return _create_nested_refitter(model)


def _create_nested_refitter(estimator: Estimator) -> EstimatorRefitter:
    if is_library_class(estimator, "FrozenEstimator"):
        return FrozenRefitter(estimator)
    if is_proxy_estimator(estimator) and hasattr(estimator, "best_estimator_"):
        return _create_nested_refitter(estimator.best_estimator_)  # A search keeps the parameters that it chose.
    for package, refitter_class in _REFITTER_CLASSES.items():
        if list_base_class_names(estimator, package):
            return refitter_class(estimator)
    if not is_cloneable_estimator(estimator) or not find_children(estimator):
        return EstimatorRefitter(estimator)
    if is_pipeline(estimator):
        return PipelineRefitter(estimator, _create_nested_refitter)
    return MetaEstimatorRefitter(estimator, _create_nested_refitter)


def fit_clone(
    clone: Estimator,
    X: NativeTable,
    y: np.ndarray | None,
    fit_kwargs: Mapping[str, object],
    settings: FitSettings,
    uses_routing: bool = False,
    model_rank: int | None = None,
) -> Estimator:
    """Fit and return a copy of the unfitted ``clone``. Raise ValueError if a subsample does not determine the fit.

    ``uses_routing`` selects scikit-learn's metadata routing for ``fit_kwargs``. ``model_rank`` is that of all rows.
    """
    from sklearn import config_context

    estimator = copy.deepcopy(clone)
    refitter = create_refitter(estimator)
    for descendant in refitter.list_descendants():
        descendant.apply_settings(settings)
    with ExitStack() as stack:
        if fit_kwargs:
            stack.enter_context(config_context(enable_metadata_routing=uses_routing))
        estimator.fit(X, y, **fit_kwargs)
    if settings.observation_fraction == 1:
        return estimator
    rank = refitter.get_design_rank()
    if rank is not None and model_rank is not None:
        validate_design_rank(rank, model_rank)
    if refitter.has_separated_classes(X, y):
        raise ValueError("its classes are perfectly separated")
    return estimator
