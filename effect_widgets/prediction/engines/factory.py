"""Selection of the fastest engine that reproduces a model's predictions."""

from collections.abc import Callable, Hashable, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from effect_widgets._typing import Estimator
from effect_widgets.models.adapters import create_adapter
from effect_widgets.models.callable_model import CallableModel
from effect_widgets.models.libraries import is_library_class
from effect_widgets.prediction.engines import link_functions, meta_estimators, validation
from effect_widgets.prediction.engines.algebraic import declared_links, rbf
from effect_widgets.prediction.engines.algebraic.formula import FormulaEngine
from effect_widgets.prediction.engines.algebraic.linear import LinearEngine
from effect_widgets.prediction.engines.algebraic.perceptron import PerceptronEngine
from effect_widgets.prediction.engines.algebraic.polynomial import PolynomialEngine
from effect_widgets.prediction.engines.column_mixing import ColumnMixingEngine
from effect_widgets.prediction.engines.composed import ComposedEngine
from effect_widgets.prediction.engines.generic import GenericEngine
from effect_widgets.prediction.engines.pipeline import PipelineEngine
from effect_widgets.prediction.engines.preprocessing.columnwise import count_leading_columnwise_steps, split_pipeline
from effect_widgets.prediction.engines.protocol import Engine, UnsupportedModelError
from effect_widgets.prediction.engines.trees import read_catboost, read_lightgbm, read_sklearn, read_xgboost, warmup
from effect_widgets.prediction.engines.trees.forest import Forest
from effect_widgets.prediction.engines.trees.startup.kernel_parts import list_kernel_parts
from effect_widgets.prediction.thread_pool import resolve_thread_count

type ForestReader = Callable[[Estimator], Forest]

_CLASS_NAME_SUFFIXES = ("Regressor", "Classifier", "Ranker", "")
_SINGLE_TREE_PREFIXES = ("DecisionTree", "ExtraTree")
_FOREST_READERS: list[tuple[tuple[str, ...], ForestReader]] = [
    ((*_SINGLE_TREE_PREFIXES, "RandomForest", "ExtraTrees"), read_sklearn.read_tree_or_forest),
    (("GradientBoosting",), read_sklearn.read_gradient_boosting),
    (("HistGradientBoosting",), read_sklearn.read_hist_gradient_boosting),
    (("XGB", "XGBRF"), read_xgboost.read_xgboost_forest),
    (("LGBM",), read_lightgbm.read_lightgbm_forest),
    (("CatBoost",), read_catboost.read_catboost_forest),
]
"""The reader for each group of class name prefixes."""
_TREE_ENSEMBLE_READERS = {"Bagging": read_sklearn.read_bagging, "AdaBoost": read_sklearn.read_ada_boost}
"""The readers for meta-estimators that are supported only if every member is a single tree."""


@dataclass(frozen=True)
class EngineChoice:
    """The engine that computes an Explainer's predictions.

    Attributes
    ----------
    name : str
        ``"tree"``, ``"linear"``, ``"kernel"``, ``"network"``, ``"composed"``, ``"pipeline"`` or ``"generic"``.
    reason : str
        Why it was chosen.
    """

    name: str
    reason: str

    def __repr__(self) -> str:
        return f"{self.name}: {self.reason}"


def _has_class_prefix(estimator: Estimator, *prefixes: str) -> bool:
    """Return whether ``estimator`` is exactly a library class named by one of ``prefixes`` and a usual suffix."""
    return is_library_class(estimator, *(prefix + suffix for prefix in prefixes for suffix in _CLASS_NAME_SUFFIXES))


def find_forest_reader(estimator: Estimator) -> ForestReader | None:
    """Return the reader for the trees of ``estimator``, or None if its class has none."""
    if is_library_class(estimator, "Booster"):
        is_xgboost = hasattr(estimator, "save_raw")
        if is_xgboost:
            return read_xgboost.read_xgboost_forest
        return read_lightgbm.read_lightgbm_forest
    for prefix, ensemble_reader in _TREE_ENSEMBLE_READERS.items():
        if _has_class_prefix(estimator, prefix):
            has_tree_members = all(
                _has_class_prefix(member, *_SINGLE_TREE_PREFIXES) for member in estimator.estimators_
            )
            return ensemble_reader if has_tree_members else None
    for prefixes, reader in _FOREST_READERS:
        if _has_class_prefix(estimator, *prefixes):
            return reader
    return None


def find_tree_estimators(model: Estimator) -> list[Estimator]:
    """Return the estimators in ``model`` that have a forest reader, whose engines may need the numba kernel."""
    final_estimator = split_pipeline(model)[1]
    if find_forest_reader(final_estimator):
        return [final_estimator]
    if meta_estimators.is_meta_estimator(final_estimator):
        with suppress(Exception):  # select_fast_engine reports why the model cannot be read.
            members = meta_estimators.read_meta_estimator(final_estimator).members
            return [estimator for member in members for estimator in find_tree_estimators(member.estimator)]
    return []


def select_fast_engine(
    model: CallableModel, generic_engine: GenericEngine, n_jobs: int | None, missing_codes: Set[Hashable] = frozenset()
) -> tuple[Engine | None, EngineChoice]:
    """Return the fastest engine that passes validation, or None if the generic engine must be used."""
    rejection_reasons = []
    for candidate in _CandidateFinder(model, generic_engine, n_jobs).iter_candidates():
        try:
            engine = candidate.build_engine()
            validation.validate_engine(engine, generic_engine, model, missing_codes)
        except UnsupportedModelError as error:
            rejection_reasons.append(str(error))
        except Exception as error:
            # Readers rely on private attributes and storage formats, which a new release may change.
            rejection_reasons.append(f"reading it failed with {type(error).__name__}: {error}")
        else:
            rejections = "".join(f" ({reason})" for reason in rejection_reasons)
            reason = candidate.description + _describe_member_engines(engine) + rejections
            return engine, EngineChoice(engine.name, reason)
    if rejection_reasons:
        return None, EngineChoice(generic_engine.name, f"calls the model, because {rejection_reasons[0]}")
    return None, EngineChoice(generic_engine.name, "calls the model, which has no faster route")


def _describe_member_engines(engine: Engine) -> str:
    if not isinstance(engine, ComposedEngine):
        return ""
    names = dict.fromkeys(member.name for member in engine.member_engines)
    noun = "engines" if len(names) > 1 else "engine"
    return f", which use the {' and '.join(names)} {noun}"


class _Candidate(NamedTuple):
    """An engine that may serve a model, with the reason to display if it does."""

    description: str
    build_engine: Callable[[], Any]
    """The constructor of the engine, which raises if the model is not supported."""


class _CandidateFinder:
    """The engines that may apply to one model."""

    def __init__(self, model: CallableModel, generic_engine: GenericEngine, n_jobs: int | None) -> None:
        self._model = model
        self._generic_engine = generic_engine
        self._n_jobs = n_jobs
        self._table_adapter = generic_engine.table_adapter
        self._steps, self._final_estimator = split_pipeline(model.estimator)
        columnwise_count = count_leading_columnwise_steps(self._steps, self._table_adapter.column_names)
        self._columnwise_steps = self._steps[:columnwise_count]
        self._mixing_steps = self._steps[columnwise_count:]
        self._description_suffix = ""
        if self._columnwise_steps:
            self._description_suffix = ", after transforming X once through the pipeline's column-wise steps"

    def iter_candidates(self) -> Iterator[_Candidate]:
        """Yield the candidates, fastest first."""
        candidate = self._find_specialized_candidate()
        if candidate is not None:
            yield candidate
        if self._steps and self._n_jobs in (None, 1):
            yield _Candidate(f"calls the last step directly{self._description_suffix}", self._build_pipeline_engine)

    def _find_specialized_candidate(self) -> _Candidate | None:
        estimator = self._final_estimator
        adapter = create_adapter(estimator)
        name = type(estimator).__name__
        suffix = self._description_suffix
        if adapter.is_linear():
            return _Candidate(f"uses the {name}'s coefficients{suffix}", self._build_linear_engine)
        if self._mixing_steps and find_tree_estimators(estimator):
            step_name = type(self._mixing_steps[0]).__name__
            description = f"calls the pipeline's steps, as its {step_name} may mix columns, then walks the trees"
            return _Candidate(description, self._build_column_mixing_engine)
        if reader := find_forest_reader(estimator):
            return _Candidate(f"walks the {name}'s own nodes{suffix}", partial(self._build_tree_engine, reader))
        if rbf.is_rbf_model(estimator):
            return _Candidate(f"factors the {name}'s RBF kernel{suffix}", self._build_rbf_engine)
        if _has_class_prefix(estimator, "MLP"):
            description = f"runs the {name}'s first layer once for each row{suffix}"
            return _Candidate(description, self._build_perceptron_engine)
        if adapter.get_formula():
            description = "builds just the terms of the formula that an edit changes"
            return _Candidate(description, self._build_formula_engine)
        if meta_estimators.is_meta_estimator(estimator):
            description = f"combines the answers of the {name}'s members{suffix}"
            if self._steps:
                return _Candidate(description, partial(self._build_pipeline_engine, self._select_inner_engine))
            return _Candidate(description, self._build_composed_engine)
        return None

    def _select_inner_engine(self, model: CallableModel, generic_engine: GenericEngine) -> Engine | None:
        return select_fast_engine(model, generic_engine, self._n_jobs)[0]

    def _attach_link[E: validation.RawScoreEngine](self, engine: E, link_steps: link_functions.LinkSteps = ()) -> E:
        """Make ``engine`` apply ``link_steps``, which the estimator declares, and then the model's ``response``."""
        engine.link_function = link_functions.build_link_function(link_steps, self._model)
        return engine

    def _read_linear_link(self) -> link_functions.LinkSteps:
        return declared_links.read_linear_link(self._final_estimator, self._model.uses_raw_scores)

    def _build_linear_engine(self) -> Engine:
        link_steps = self._read_linear_link()
        is_polynomial = bool(self._mixing_steps) and is_library_class(self._mixing_steps[0], "PolynomialFeatures")
        engine_class = PolynomialEngine if is_polynomial else LinearEngine
        engine = engine_class(self._table_adapter, self._columnwise_steps, self._mixing_steps, self._final_estimator)
        return self._attach_link(engine, link_steps)

    def _build_formula_engine(self) -> FormulaEngine:
        return self._attach_link(FormulaEngine(self._table_adapter, self._final_estimator), self._read_linear_link())

    def _build_perceptron_engine(self) -> PerceptronEngine:
        link_steps = declared_links.read_network_link(self._final_estimator)
        return self._attach_link(PerceptronEngine(self._table_adapter, self._steps, self._final_estimator), link_steps)

    def _build_column_mixing_engine(self) -> ColumnMixingEngine:
        return ColumnMixingEngine(
            self._table_adapter, self._steps, self._final_estimator, self._model.response, self._select_inner_engine
        )

    def _build_rbf_engine(self) -> rbf.RbfEngine:
        is_probability = self._model.pre_link_output_kind == "probability" and not self._model.uses_raw_scores
        parameters = rbf.read_rbf_parameters(self._final_estimator, is_probability)
        engine = rbf.RbfEngine(self._table_adapter, self._steps, parameters, resolve_thread_count(self._n_jobs))
        return self._attach_link(engine)

    def _build_pipeline_engine(
        self, select_engine: Callable[[CallableModel, GenericEngine], Engine | None] | None = None
    ) -> PipelineEngine:
        cost_model = self._generic_engine.cost_model
        return PipelineEngine(
            self._table_adapter, self._steps, self._final_estimator, self._model.response, cost_model, select_engine
        )

    def _build_composed_engine(self) -> ComposedEngine:
        spec = meta_estimators.read_meta_estimator(self._final_estimator, self._model.uses_raw_scores)
        engine = ComposedEngine(self._table_adapter, spec, self._generic_engine.output_count, self._select_inner_engine)
        calls_members = any(member.name in ("generic", "pipeline") for member in engine.member_engines)
        if calls_members and self._n_jobs not in (None, 1):
            raise UnsupportedModelError("a member has to be called, which n_jobs spreads over workers")
        return self._attach_link(engine)

    def _build_tree_engine(self, read_forest: ForestReader) -> Engine:
        """Build the tree engine, and check it against the model on rows that lie at the split thresholds."""
        forest = read_forest(self._final_estimator)
        warmup.load_kernel(list_kernel_parts(forest))
        from effect_widgets.prediction.engines.trees.engine import TreeEngine  # Importing numba is slow.

        engine = TreeEngine(self._table_adapter, self._steps, forest, resolve_thread_count(self._n_jobs))
        self._attach_link(engine, forest.link_steps)
        sample = engine.preprocessor.transform_rows(validation.select_validation_rows(self._generic_engine))
        threshold_table = validation.build_threshold_table(sample, engine.forest)
        expected = CallableModel(self._final_estimator, self._model.response, threshold_table).validation_predictions
        actual = engine.predict_preprocessed_table(threshold_table)
        validation.require_equal_predictions(actual, expected, engine.tolerance, "at its split thresholds")
        return engine
