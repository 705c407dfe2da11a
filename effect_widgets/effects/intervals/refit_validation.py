"""The check that a fit to all the training rows reproduces the model. It also selects among the candidate fits."""

import sys
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtri

from effect_widgets._typing import Estimator, FloatArray
from effect_widgets.data.informative_rows import select_informative_rows
from effect_widgets.effects.context import EffectContext, FeaturePoints
from effect_widgets.effects.intervals.refit_tasks import RefitTask, RefitTaskFactory, TrainingData
from effect_widgets.effects.model_handle import ModelHandle
from effect_widgets.models.callable_model import ModelChangedError
from effect_widgets.models.refitting import RefitError, create_refitter
from effect_widgets.prediction.session import PredictionSession

_SAMPLE_SIZE = 1_000
_MAX_EDITED_FEATURES = 20
_MAX_FIT_COUNT = 8
_TYPICAL_VARIANCE_RATIO = 1.5
"""A squared difference of up to this multiple of what the seeds explain is accepted without further fits."""
_ACCEPTANCE_PROBABILITY = 0.999
_ROUNDING_ULPS = 16
_STATISTIC_TOLERANCE = 1e-5
"""The relative rounding error of a recorded statistic. LightGBM stores six digits."""

type Predictions = list[FloatArray]
"""All outputs for the unmodified rows, as one vector, and then for the edited rows if the model accepts those."""


class FitFailure(NamedTuple):
    """The exception of a fit, as a value, so that it does not abort the other workers."""

    description: str
    error: Exception


def read_sklearn_config() -> dict[str, Any]:
    """Return this thread's scikit-learn configuration, which a worker does not inherit."""
    if "sklearn" not in sys.modules:
        return {}
    from sklearn import get_config

    return get_config()


def run_refit_task(task: RefitTask, sklearn_config: dict[str, Any]) -> Estimator | FitFailure:
    with ExitStack() as stack:
        if sklearn_config:
            from sklearn import config_context

            stack.enter_context(config_context(**sklearn_config))
        try:
            return task()
        except Exception as error:
            return describe_failure(error)


def describe_failure(error: Exception) -> FitFailure:
    message = " ".join(str(error).split()).rstrip(".")
    if type(error) is ValueError:
        return FitFailure(message, error)
    return FitFailure(f"{type(error).__name__}: {message}", error)


def validate_new_models(models: list[Estimator], original: Estimator) -> None:
    if len({id(model) for model in models} - {id(original), id(None)}) < len(models):
        raise RefitError(
            "the function in fit= does not return a new model each time", "Make it return clone(model).fit(X, y)."
        )


class _PredictionComparison:
    """Compares refits with the model on a sample of the rows, and on mixtures of those rows.

    The mixtures matter for a model that interpolates: it agrees with a fit to some of its rows on exactly those rows.
    """

    def __init__(self, data: TrainingData, relative_tolerance: float) -> None:
        self._handle = data.handle
        self._segment = data.segment
        self._relative_tolerance = relative_tolerance
        table = data.handle.table
        informative_rows = np.intersect1d(select_informative_rows(table.adapter), data.segment.row_indices)
        self._row_indices = np.union1d(data.segment.sample_row_indices(_SAMPLE_SIZE), informative_rows)
        self._output_names = [output.name for output in data.handle.predictor.model.outputs]
        self._edits: FeaturePoints = ()
        self.expected = self._predict_with_handle(data.handle)
        # The model may reject a mixture, as a formula does that takes the log of a difference.
        self._edits = self._build_edits()
        try:
            self.expected = self._predict_with_handle(data.handle)
        except ModelChangedError:
            raise
        except Exception:
            self._edits = ()

    def _build_edits(self) -> FeaturePoints:
        """Give every second feature the values of other rows."""
        table = self._handle.table
        features = [feature for feature in table.features if table.is_used_by_model(feature.edited_column_indices)]
        stride = max(len(features) // _MAX_EDITED_FEATURES, 2)
        rng = np.random.default_rng(table.random_state)
        return [(feature, feature.encoded_values[rng.permutation(self._row_indices)]) for feature in features[::stride]]

    def _predict_with_handle(self, handle: ModelHandle) -> Predictions:
        session = PredictionSession(selects_engine=False)
        contexts: list[EffectContext] = [
            handle.create_context(session, name, self._segment, 1).with_rows(self._row_indices)
            for name in self._output_names
        ]
        predictions = [np.concatenate([context.predict_rows() for context in contexts])]
        if self._edits:
            own_points = ("refit validation", np.arange(len(self._row_indices))[None])
            predictions.append(np.concatenate([ctx.predict_points(self._edits, own_points)[0] for ctx in contexts]))
        return predictions

    def predict_refit(self, refit: Estimator) -> Predictions:
        handle = self._handle
        options = replace(handle.options, engine="generic", n_jobs=None)
        return self._predict_with_handle(ModelHandle(refit, handle.table, options))

    def compute_distance(self, predictions: Predictions) -> float:
        """Return the mean squared difference from the model on the unmodified rows."""
        return _compute_mean_square(_subtract_finite([predictions[0]], self.expected[0]))

    def compute_relative_difference(self, predictions: Predictions) -> float:
        """Return the typical difference from the model, relative to the spread of its predictions."""
        distances = [
            _compute_mean_square(_subtract_finite([actual], expected)) / max(self._compute_variance(expected), 1e-300)
            for actual, expected in zip(predictions, self.expected, strict=True)
        ]
        return float(np.sqrt(max(distances)))

    def _compute_variance(self, predictions: FloatArray) -> float:
        by_output = np.ma.masked_invalid(predictions.reshape(len(self._output_names), -1))
        return float(np.ma.filled(by_output.var(axis=1), 0).mean())

    def _compute_tolerance(self, expected: FloatArray) -> float:
        """Return the mean squared difference that rounding explains."""
        epsilon = float(np.finfo(self._handle.member_adapters[0].get_prediction_dtype()).eps)
        rounding_variance = (_ROUNDING_ULPS * epsilon) ** 2 * _compute_mean_square(expected[np.isfinite(expected)])
        return self._relative_tolerance**2 * self._compute_variance(expected) + rounding_variance

    def is_equal(self, predictions: Predictions) -> bool:
        return all(
            _compute_mean_square(_subtract_finite([actual], expected)) <= self._compute_tolerance(expected)
            for actual, expected in zip(predictions, self.expected, strict=True)
        )

    def is_within_noise(self, refit_predictions: list[Predictions], is_final: bool) -> bool:
        """Return whether the model is as close to the mean of the refits as one more refit would be."""
        fit_count = len(refit_predictions)
        for index, expected in enumerate(self.expected):
            differences = _subtract_finite([predictions[index] for predictions in refit_predictions], expected)
            if not np.isfinite(differences).all():
                return False
            mean_difference = differences.mean(axis=0)
            deviations = differences - mean_difference
            noise_variance = _compute_mean_square(deviations) * (fit_count + 1) / (fit_count - 1)
            max_ratio = _compute_max_variance_ratio(deviations) if is_final else _TYPICAL_VARIANCE_RATIO
            if _compute_mean_square(mean_difference) > max_ratio * noise_variance + self._compute_tolerance(expected):
                return False
        return True


def _compute_mean_square(values: FloatArray) -> float:
    return float(np.mean(values**2)) if values.size else 0.0


def _subtract_finite(vectors: list[FloatArray], expected: FloatArray) -> FloatArray:
    """Return the differences where all are finite. If ``vectors`` lack most values of ``expected``, return infinity."""
    stacked = np.array(vectors)
    is_finite = np.isfinite(expected) & np.isfinite(stacked).all(axis=0)
    if 2 * is_finite.sum() < np.isfinite(expected).sum():
        return np.full((len(vectors), 1), np.inf)
    return stacked[:, is_finite] - expected[is_finite]


def _compute_max_variance_ratio(deviations: FloatArray) -> float:
    """Return the critical value of an F test, for noise with the effective dimension of ``deviations``.

    A forest's noise is nearly independent between rows, so its size hardly varies. That of a linear model has few
    dimensions, and one seed may be much farther from the mean than the others.
    """
    sample_count = len(deviations) - 1
    gram_matrix = deviations @ deviations.T
    if not gram_matrix.any():
        return _TYPICAL_VARIANCE_RATIO
    # The sum of the squared eigenvalues, without its bias (Srivastava, 2005), relative to the squared trace.
    square_sum = np.sum((gram_matrix / np.trace(gram_matrix)) ** 2) - 1 / sample_count
    square_sum *= sample_count**2 / ((sample_count - 1) * (sample_count + 2))
    dimension = 1 / max(square_sum, 1e-6)
    return max(float(fdtri(dimension, dimension * sample_count, _ACCEPTANCE_PROBABILITY)), _TYPICAL_VARIANCE_RATIO)


class _FullFit(NamedTuple):
    """What a fit to all the rows predicts, and what it records about those rows."""

    predictions: Predictions
    statistics: dict[str, float]


def _has_other_training_rows(statistics: dict[str, float], refit_statistics: list[dict[str, float]]) -> bool:
    """Return whether one of the model's ``statistics`` differs from a value that all the refits share.

    This identifies other rows or weights where the noise of the seeds hides them in the predictions.
    """
    for name, value in statistics.items():
        refit_values = np.array([entry.get(name, np.nan) for entry in refit_statistics])
        tolerance = _STATISTIC_TOLERANCE * max(abs(value), 1)
        if np.ptp(refit_values) <= tolerance and abs(refit_values[0] - value) > 10 * tolerance:
            return True
    return False


class _RefitValidator:
    """Fits candidates to all the rows of ``data``, and compares them with its model."""

    def __init__(self, data: TrainingData) -> None:
        self._data = data
        self._comparison: _PredictionComparison | None = None
        self._latest_refits: list[Estimator] = []

    def _get_comparison(self, factory: RefitTaskFactory) -> _PredictionComparison:
        if self._comparison is None:
            self._comparison = _PredictionComparison(self._data, factory.relative_tolerance)
        return self._comparison

    def _fit_and_predict(self, factory: RefitTaskFactory, seed: int | None = None) -> _FullFit | FitFailure:
        comparison = self._get_comparison(factory)
        refit = run_refit_task(factory.create_task(factory.sampler.select_all_rows(seed)), {})
        if isinstance(refit, FitFailure):
            return refit
        self._latest_refits = [*self._latest_refits[-1:], refit]
        validate_new_models(self._latest_refits, self._data.handle.model)
        try:
            return _FullFit(comparison.predict_refit(refit), create_refitter(refit).read_training_statistics())
        except Exception as error:
            return describe_failure(error)

    def select_factory(self, factories: Iterable[RefitTaskFactory]) -> RefitTaskFactory:
        candidates: list[tuple[RefitTaskFactory, _FullFit]] = []
        failures: list[tuple[RefitTaskFactory, FitFailure]] = []
        for factory in factories:
            fit = self._fit_and_predict(factory)
            if isinstance(fit, FitFailure):
                failures.append((factory, fit))
            elif self._get_comparison(factory).is_equal(fit.predictions):
                return factory
            else:
                candidates.append((factory, fit))
        if not candidates:
            factory, failure = failures[0]
            reason = f"a fit to all the rows failed with {failure.description}"
            raise RefitError(reason, factory.mismatch_hint) from failure.error
        comparison = self._get_comparison(candidates[0][0])
        distances = np.array([comparison.compute_distance(fit.predictions) for _, fit in candidates])
        # Of the candidates that noise does not tell apart, the most probable is the first.
        closest_index = int(np.argmax(distances <= _TYPICAL_VARIANCE_RATIO * distances.min()))
        # A noisy candidate may be right even though one without noise is closer.
        for index in dict.fromkeys([closest_index, 0]):
            factory, fit = candidates[index]
            if factory.may_be_random and self._is_explained_by_seeds(factory, fit):
                return factory
        difference = comparison.compute_relative_difference(candidates[closest_index][1].predictions)
        size_text = f" Their predictions differ by {difference:.2g} standard deviations." if difference < 1e6 else ""
        raise RefitError("a fit to all the rows does not reproduce it", f"{size_text} {factory.mismatch_hint}".strip())

    def _is_explained_by_seeds(self, factory: RefitTaskFactory, first_fit: _FullFit) -> bool:
        """Fit with other seeds and row orders, until their noise explains the difference or the fits are used up."""
        comparison = self._get_comparison(factory)
        refit_predictions = [first_fit.predictions]
        refit_statistics = [first_fit.statistics]
        statistics = create_refitter(self._data.handle.member_models[0]).read_training_statistics()
        for seed in range(1, _MAX_FIT_COUNT):
            fit = self._fit_and_predict(factory, seed)
            if isinstance(fit, FitFailure):
                return False
            if comparison.is_equal(fit.predictions):
                return True
            refit_predictions.append(fit.predictions)
            refit_statistics.append(fit.statistics)
            if _has_other_training_rows(statistics, refit_statistics):
                continue
            if comparison.is_within_noise(refit_predictions, is_final=len(refit_predictions) == _MAX_FIT_COUNT):
                return True
        return False


def select_task_factory(data: TrainingData, factories: Iterable[RefitTaskFactory]) -> RefitTaskFactory:
    """Return the one of ``factories`` whose fit to all the rows reproduces the model, or raise ``RefitError``."""
    return _RefitValidator(data).select_factory(factories)
