"""How a model uses the columns of X: which ones it reads, in what order, and which it treats as categorical."""

import re
from collections.abc import Hashable, Sequence

from effect_widgets._typing import Estimator
from effect_widgets.models.adapters import ModelAdapter, create_adapter
from effect_widgets.models.column_tracing import Branch, ColumnTracer, list_active_branches, list_prediction_steps
from effect_widgets.models.libraries import is_library_class, is_pipeline, unwrap_estimator
from effect_widgets.validation import format_list

type SourceColumnIndices = Sequence[int | None]
"""For each column at some step, the index of the column of X that it equals, or None if it was transformed.

It may be shorter than the number of columns; the source of the remaining ones is unknown.
"""


def _build_name_index(names: Sequence[Hashable]) -> dict[str, int]:
    """Map every spelling that a library may use for one of ``names`` to its index. Exact spellings take precedence."""
    # LightGBM writes an underscore for each space, and XGBoost joins the parts of a MultiIndex.
    joined_names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in names]
    underscored_names = [name.replace(" ", "_") for name in joined_names]
    exact_names = [str(name) for name in names]
    return {
        spelling: index
        for spellings in (underscored_names, joined_names, exact_names)
        for index, spelling in enumerate(spellings)
    }


def _find_read_input_indices(estimator: Estimator) -> list[int] | None:
    """Return the inputs that ``estimator`` reads if only ColumnTransformers receive them, and otherwise None."""
    if is_library_class(estimator, "ColumnTransformer"):
        return [index for branch in list_active_branches(estimator) for index in branch.input_indices]
    members = create_adapter(estimator).list_input_members()
    # With passthrough, the final estimator of a stack receives every column too.
    if not members or getattr(estimator, "passthrough", False):
        return None
    read_indices = []
    for member in members:
        member_indices = _find_read_input_indices(member.estimator)
        if member_indices is None:
            return None
        read_indices += member_indices
    return read_indices


def find_model_column_indices(model: ModelAdapter | Estimator, names: list[Hashable]) -> list[int]:
    """Return the indices in ``names`` of the input columns of ``model``, in the order that it expects."""
    adapter = create_adapter(model)
    all_indices = list(range(len(names)))
    expected_names = adapter.get_column_names()
    if expected_names is None or names == all_indices:
        return all_indices
    index_by_name = _build_name_index(names)
    missing_names = [
        name
        for name in expected_names
        if str(name) not in index_by_name and name not in adapter.get_implicit_column_names()
    ]
    if missing_names:
        read_indices = _find_read_input_indices(adapter.estimator)
        if read_indices is not None:
            required_names = {expected_names[index] for index in read_indices}
            missing_names = [name for name in missing_names if name in required_names]
    if missing_names:
        raise ValueError(
            f"X is missing columns that the model was fitted on: {format_list(missing_names)}. "
            f"X has: {format_list(names)}. Pass the table that the model takes, or give transform=, a function that "
            "makes that from X."
        )
    return [index_by_name[str(name)] for name in expected_names if str(name) in index_by_name]


def _build_name_pattern(name: Hashable) -> str:
    """Return a regular expression that matches ``name`` in a formula, except as an attribute or a function."""
    return rf"(?<![\w.]){re.escape(str(name))}(?![\w(])"


def find_formula_columns(formula: str, names: list[Hashable]) -> set[int]:
    """Return the indices of the ``names`` that occur in ``formula``, which may be a single term."""
    return {index for index, name in enumerate(names) if re.search(_build_name_pattern(name), formula)}


def _is_categorical_in_formula(formula: str, name: Hashable) -> bool:
    """Return whether ``formula`` contains ``C(name)`` or ``C(Q("name"))``, with or without further arguments."""
    return re.search(rf"\bC\(\s*(Q\(.)?{_build_name_pattern(name)}(.\))?\s*[,)]", formula) is not None


def unbind_predict_method(model: Estimator) -> Estimator:
    """Return the estimator of a bound method such as ``predict_proba``, or else ``model`` itself."""
    if hasattr(model, "__self__") and getattr(model, "__name__", "").startswith(("predict", "decision")):
        return model.__self__
    return model


def match_input_columns(adapter: ModelAdapter, names: list[Hashable]) -> SourceColumnIndices:
    """Return the index in ``names`` of each input of ``adapter``: by name if both have names, else by order."""
    expected_names = adapter.get_column_names()
    if expected_names is None or names == list(range(len(names))):
        return range(len(names))
    index_by_name = _build_name_index(names)
    return [index_by_name.get(str(name)) for name in expected_names]


class ModelColumnUsage:
    """The columns of X that a model reads, and those that it treats as categorical. A function reads all columns."""

    def __init__(self, model: ModelAdapter | Estimator, transform: Estimator | None, names: list[Hashable]) -> None:
        self.categorical_indices: set[int] = set()
        self.used_indices = set(range(len(names)))
        estimator = unbind_predict_method(create_adapter(model).estimator)
        first_stage = unwrap_estimator(estimator if transform is None else transform)
        first_adapter = create_adapter(first_stage)
        if formula := first_adapter.get_formula():
            self._read_formula(formula.partition("~")[2], names)
            return
        source_indices = match_input_columns(first_adapter, names)
        input_count = getattr(first_stage, "n_features_in_", 0)
        if input_count and input_count != len(source_indices):
            return  # The model raises its own error when it is called.
        adapter = create_adapter(estimator)
        is_chained = transform is not None and adapter.uses_only_transform_output(transform)
        if transform is None or is_chained:
            self._read_used_columns(first_stage, source_indices)
        elif hasattr(transform, "transform") and adapter.get_formula():  # The transformer keeps the column names.
            self._read_formula(adapter.get_formula().partition("~")[2], names)
        tracer = _CategoricalColumnTracer()
        source_indices = tracer.trace_step(first_stage, source_indices)
        if is_chained:
            tracer.trace_step(estimator, source_indices)
        self.categorical_indices |= tracer.categorical_indices

    def _read_formula(self, terms: str, names: list[Hashable]) -> None:
        self.used_indices = find_formula_columns(terms, names)
        self.categorical_indices = {
            index for index in self.used_indices if _is_categorical_in_formula(terms, names[index])
        }

    def _read_used_columns(self, estimator: Estimator, source_indices: SourceColumnIndices) -> None:
        read_indices = _find_read_input_indices(estimator)
        if read_indices is not None:
            source_indices = [source_indices[index] for index in read_indices]
        self.used_indices = {index for index in source_indices if index is not None}


class _CategoricalColumnTracer(ColumnTracer[SourceColumnIndices]):
    """A tracer that collects the columns of X that reach, untransformed, a step that treats them as categorical."""

    def __init__(self) -> None:
        self.categorical_indices: set[int] = set()

    def trace_leaf(self, step: Estimator, columns: SourceColumnIndices) -> SourceColumnIndices:
        if isinstance(step, str) or (is_library_class(step, "FunctionTransformer") and not step.func):
            return columns
        if is_library_class(step, "SimpleImputer"):
            # A NaN statistic marks a column that had only missing values, which is dropped by default.
            return [
                source_index
                for source_index, statistic in zip(columns, step.statistics_, strict=False)
                if step.keep_empty_features or statistic == statistic
            ]
        if is_pipeline(step):  # A subclass, such as that of imbalanced-learn.
            return self.trace_steps(list_prediction_steps(step), columns)
        adapter = create_adapter(step)
        members = adapter.list_input_members()
        if not members:
            input_indices = adapter.find_categorical_columns(len(columns))
            source_indices = self.select_columns(columns, list(input_indices))
            self.categorical_indices |= {index for index in source_indices if index is not None}
        else:
            for member in members:
                self.trace_step(member.estimator, columns)
        return []

    def select_columns(self, columns: SourceColumnIndices, indices: list[int]) -> SourceColumnIndices:
        return [columns[index] if index < len(columns) else None for index in indices]

    def concatenate_columns(self, parts: list[SourceColumnIndices]) -> SourceColumnIndices:
        return [source_index for part in parts for source_index in part]

    def trace_step(self, step: Estimator, columns: SourceColumnIndices) -> SourceColumnIndices:
        if columns:
            return super().trace_step(step, columns)
        return columns

    def trace_branch(self, branch: Branch, columns: SourceColumnIndices) -> SourceColumnIndices:
        # Padding keeps the outputs of the following branches aligned.
        outputs = super().trace_branch(branch, columns)
        return [*outputs, *[None] * (branch.output_count - len(outputs))]

    def trace_feature_union(self, step: Estimator, columns: SourceColumnIndices) -> SourceColumnIndices:
        # A FeatureUnion does not record the output count of its parts, so their outputs cannot be aligned.
        super().trace_feature_union(step, columns)
        return []
