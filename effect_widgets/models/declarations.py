"""The implementation of ``ModelDeclarations``, through which a ``Table`` reads its models."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from effect_widgets._typing import Estimator
from effect_widgets.data.tables.adapters import TableAdapter
from effect_widgets.data.tables.model_declarations import ColumnUsage, ModelDeclarations, RowDeclarations
from effect_widgets.models.adapters import ModelAdapter, create_adapter
from effect_widgets.models.column_usage import ModelColumnUsage
from effect_widgets.models.inputs.missing_codes import trace_missing_codes
from effect_widgets.models.inputs.transforms import apply_table_function, resolve_transform
from effect_widgets.models.validation import to_model_list, validate_model


@dataclass(frozen=True, eq=False)
class _AdapterDeclarations:
    """The ``ModelDeclarations`` of one model and its transform."""

    adapter: ModelAdapter
    transform: Estimator

    def validate_model(self) -> None:
        validate_model(self.adapter, self.transform)

    def find_row_declarations(self, table_adapter: TableAdapter, y: pd.DataFrame | None) -> RowDeclarations:
        declarations = self.adapter.find_row_declarations(table_adapter, y)
        if self.transform is None or not self._lacks_weights(declarations):
            return declarations
        # The fit stores transformed rows. An error in transform is reported when the model's input is built.
        with suppress(Exception):
            transform_function = resolve_transform(self.transform, self.adapter, table_adapter.column_names)
            inputs = transform_function.select_inputs(table_adapter).copy_table()
            model_input = apply_table_function(transform_function.function, inputs)
            if len(model_input.index_labels) == len(table_adapter.index_labels):
                return self.adapter.find_row_declarations(model_input, y)
        return declarations

    def _lacks_weights(self, declarations: RowDeclarations) -> bool:
        """Return whether the model was fitted with weights or an exposure that ``declarations`` does not have."""
        if declarations.sample_weight is None and self.adapter.get_weight_name():
            return True
        return declarations.exposure is None and self.adapter.has_exposure()

    def find_missing_codes(
        self, table_adapter: TableAdapter, column_names: list[Hashable]
    ) -> dict[int, list[Hashable]]:
        return trace_missing_codes(self.adapter, self.transform, table_adapter, column_names)

    def find_column_usage(self, column_names: list[Hashable]) -> ColumnUsage:
        usage = ModelColumnUsage(self.adapter, self.transform, column_names)
        return ColumnUsage(usage.used_indices, usage.categorical_indices)


def build_model_declarations(model_transform_pairs: Iterable[tuple[Estimator, Estimator]]) -> list[ModelDeclarations]:
    """Build the declarations of each model, and of each member of a list of models, with its ``transform``."""
    return [
        _AdapterDeclarations(create_adapter(member), transform)
        for model, transform in model_transform_pairs
        for member in to_model_list(model)
    ]
