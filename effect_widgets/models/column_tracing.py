"""The traversal of Pipeline, ColumnTransformer, FeatureUnion and pass-through steps, column by column."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from effect_widgets._typing import Estimator
from effect_widgets.models.libraries import is_library_class, unwrap_estimator


class Branch(NamedTuple):
    """One transformer of a fitted ColumnTransformer, with its input and output columns."""

    transformer: Estimator
    input_indices: list[int]
    output_slice: slice

    @property
    def output_count(self) -> int:
        return self.output_slice.stop - self.output_slice.start


def list_active_branches(column_transformer: Estimator) -> list[Branch]:
    """Return the branches of a fitted ``column_transformer`` that have at least one output, in output order."""
    input_indices = column_transformer._transformer_to_input_indices
    if not hasattr(column_transformer, "output_indices_"):  # It is not set if every branch is empty.
        return []
    branches = [
        Branch(transformer, input_indices[name], column_transformer.output_indices_[name])
        for name, transformer, _ in column_transformer.transformers_
    ]
    return [branch for branch in branches if branch.output_count > 0]


def _is_passthrough(step: Estimator) -> bool:
    if is_library_class(step, "FunctionTransformer"):
        return step.func is None
    return step is None or (isinstance(step, str) and step == "passthrough")


def list_prediction_steps(pipeline: Estimator) -> list[Estimator]:
    """Return the steps of ``pipeline`` that act when it predicts. A resampler acts only during fit."""
    steps = [step for _, step in pipeline.steps]
    return [step for step in steps if step not in (None, "passthrough") and not hasattr(step, "fit_resample")]


class ColumnTracer[Columns](ABC):
    """A traversal that propagates one value per column from the inputs of a fitted step to its outputs.

    ``Columns`` is the sequence type that holds these values. A subclass defines how to index and concatenate it, and
    the effect of a leaf: any step other than a Pipeline, ColumnTransformer, FeatureUnion or pass-through step.
    """

    @abstractmethod
    def trace_leaf(self, step: Estimator, columns: Columns) -> Columns:
        """Return the values for the outputs of the leaf ``step``, given ``columns`` for its inputs."""

    @abstractmethod
    def select_columns(self, columns: Columns, indices: list[int]) -> Columns: ...

    @abstractmethod
    def concatenate_columns(self, parts: list[Columns]) -> Columns: ...

    def trace_step(self, step: Estimator, columns: Columns) -> Columns:
        """Return the values for the outputs of any ``step``, given ``columns`` for its inputs."""
        step = unwrap_estimator(step)
        if _is_passthrough(step):
            return columns
        if is_library_class(step, "Pipeline"):
            return self.trace_steps([inner_step for _, inner_step in step.steps], columns)
        if is_library_class(step, "ColumnTransformer"):
            return self.trace_column_transformer(step, columns)
        if is_library_class(step, "FeatureUnion"):
            return self.trace_feature_union(step, columns)
        return self.trace_leaf(step, columns)

    def trace_steps(self, steps: Sequence[Estimator], columns: Columns) -> Columns:
        """Trace ``columns`` through consecutive ``steps``."""
        for index, step in enumerate(steps):
            if index > 0:
                columns = self.prepare_next_input(steps[index - 1], columns)
            columns = self.trace_step(step, columns)
        return columns

    def prepare_next_input(self, previous_step: Estimator, columns: Columns) -> Columns:
        """Convert the output ``columns`` of ``previous_step`` to the input of the next step: by default, unchanged."""
        return columns

    def trace_column_transformer(self, step: Estimator, columns: Columns) -> Columns:
        return self.concatenate_columns([self.trace_branch(branch, columns) for branch in list_active_branches(step)])

    def trace_branch(self, branch: Branch, columns: Columns) -> Columns:
        """Return the values for the outputs of ``branch``, given ``columns`` for its whole ColumnTransformer."""
        return self.trace_step(branch.transformer, self.select_columns(columns, branch.input_indices))

    def trace_feature_union(self, step: Estimator, columns: Columns) -> Columns:
        transformers = [transformer for _, transformer in step.transformer_list if transformer != "drop"]
        return self.concatenate_columns([self.trace_step(transformer, columns) for transformer in transformers])
