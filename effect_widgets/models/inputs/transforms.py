"""The ``transform`` option as a function of a table."""

from collections.abc import Hashable
from typing import NamedTuple

from effect_widgets._typing import Estimator, NativeTable
from effect_widgets.data.tables.adapters import TableAdapter, create_table_adapter
from effect_widgets.models.adapters import ModelAdapter, create_adapter
from effect_widgets.models.arrays import convert_tensor_to_numpy
from effect_widgets.models.column_usage import find_model_column_indices
from effect_widgets.models.feature_name_warnings import suppress_feature_name_warnings
from effect_widgets.models.inputs.table_formats import TableFunction, convert_if_rejected


class TransformFunction(NamedTuple):
    """A function from a table to the model's input."""

    function: TableFunction
    transform: Estimator
    column_indices: list[int] | None = None
    """The columns of X that a fitted transformer takes, in its order, or None if the function takes X as it is."""

    def select_inputs(self, table_adapter: TableAdapter) -> TableAdapter:
        """Return the table, with the columns and in the format that ``function`` takes."""
        if self.column_indices is None:
            return table_adapter
        inputs = table_adapter.select_subset(slice(None), self.column_indices)
        return convert_if_rejected(inputs, create_adapter(self.transform), self.function)


def resolve_transform(transform: Estimator, model: ModelAdapter, column_names: list[Hashable]) -> TransformFunction:
    """Return the function for ``transform``: a function, or a transformer of all or some of the model's inputs."""
    if not hasattr(transform, "transform"):
        return TransformFunction(transform, transform)
    if not model.uses_only_transform_output(transform):
        return TransformFunction(_build_partial_transform(transform), transform)
    return TransformFunction(transform.transform, transform, find_model_column_indices(transform, column_names))


def apply_table_function(function: TableFunction, X: NativeTable) -> TableAdapter:
    with suppress_feature_name_warnings():
        return create_table_adapter(convert_tensor_to_numpy(function(X)), "The result of transform")


def _build_partial_transform(transformer: Estimator) -> TableFunction:
    """Build a function that replaces only the columns on which ``transformer``, such as a scaler, was fitted."""
    names = list(transformer.feature_names_in_)

    def replace_columns(X: NativeTable) -> NativeTable:
        table_adapter = create_table_adapter(X)
        column_indices = find_model_column_indices(transformer, table_adapter.column_names)
        subset = table_adapter.select_subset(slice(None), column_indices)
        inputs = convert_if_rejected(subset, create_adapter(transformer), transformer.transform).copy_table()
        outputs = apply_table_function(transformer.transform, inputs)
        arrays = [outputs.get_column(index).to_numpy() for index in range(len(outputs.column_names))]
        columns = dict(zip(names, arrays, strict=True))
        if hasattr(X, "assign"):
            return X.assign(**columns)
        if hasattr(X, "with_columns"):
            return X.with_columns(**columns)
        import pyarrow as pa

        for column_index, name in zip(column_indices, names, strict=True):
            X = X.set_column(column_index, name, pa.array(columns[name]))
        return X

    return replace_columns
