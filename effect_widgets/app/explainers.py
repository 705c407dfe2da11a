"""Builds a widget's explainers, all on one table, from whatever was passed as its model."""

from collections.abc import Hashable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from effect_widgets.data.tables.concatenation import concatenate_tables
from effect_widgets.data.tables.segment import Segment
from effect_widgets.data.tables.table import Table
from effect_widgets.data.tables.table_options import TableOptions
from effect_widgets.explainer import Explainer
from effect_widgets.models.declarations import build_model_declarations
from effect_widgets.prediction.predictor import ModelOptions
from effect_widgets.settings import MAX_SERIES_COUNT
from effect_widgets.validation import format_list

_TABLE_OPTION_NAMES = [field.name for field in fields(TableOptions)]
EXPLAINER_OPTION_NAMES = (*_TABLE_OPTION_NAMES, *(field.name for field in fields(ModelOptions)))


def build_explainers(
    model: object, X: object, y: object, options: Mapping[str, Any]
) -> tuple[dict[Hashable, Explainer], list[Explainer]]:
    """Return the explainers by name, and those of them that were created here. A single model is named None."""
    models: dict[Hashable, object] = dict(model) if isinstance(model, Mapping) else {None: model}
    _validate_arguments(list(models.values()), X, y, options)
    table, row_offsets = _build_shared_table(list(models.values()), X, y, options)
    explainers: dict[Hashable, Explainer] = {}
    explainers_by_model: dict[Hashable, Explainer] = {}
    for name, candidate in models.items():
        if not isinstance(candidate, Explainer):
            explainers[name] = Explainer(candidate, table, **options)
        elif candidate.scope.table is table:
            explainers[name] = candidate
        else:
            row_offset = row_offsets.get(candidate.scope.table)
            explainers[name] = _move_to_table(candidate, table, row_offset, explainers_by_model)

    first = next(iter(explainers.values()))
    if not first.features:
        reasons = "; ".join(f"{name!r}: {reason}" for name, reason in first.fixed_columns.items())
        raise ValueError(f"No column of X can be varied. {reasons}.")
    for name, explainer in explainers.items():
        if set(explainer.outputs) != set(first.outputs):
            raise ValueError(
                f"Models drawn together need the same outputs, but {name!r} has {format_list(explainer.outputs)} and "
                f"the first has {format_list(first.outputs)}. Pass y so that they share its name, or use a widget for "
                "each."
            )
        if not isinstance(models[name], Explainer):  # Its default output may differ from the first model's.
            explainers[name] = explainer.for_output(first.output)
    return explainers, [explainer for name, explainer in explainers.items() if explainer is not models[name]]


def _validate_arguments(models: list[object], X: object, y: object, options: Mapping[str, object]) -> None:
    if not models:
        raise ValueError("The dict of models is empty. Pass at least one, as in {'forest': forest}.")
    if len(models) > MAX_SERIES_COUNT:
        raise ValueError(
            f"One plot can distinguish at most {MAX_SERIES_COUNT} models or segments, but the dict has "
            f"{len(models):,}. Pass some of them, as in dict(list(segments.items())[:8]), or split by coarser labels."
        )
    explainers = [model for model in models if isinstance(model, Explainer)]
    redundant_names = [name for name, value in {"X": X, "y": y, **options}.items() if value is not None]
    if explainers and redundant_names:
        raise TypeError(f"An Explainer already has its data and options, so leave out: {format_list(redundant_names)}.")
    if any(explainer.n_rows < explainer.scope.segment.n_rows for explainer in explainers):
        raise ValueError("The widget samples rows by itself. Pass the whole Explainer, or a new one on fewer rows.")
    if not explainers and X is None:
        raise TypeError("ExplainerWidget needs the table too, as in ExplainerWidget(model, X), or an Explainer.")


def _build_shared_table(
    models: list[object], X: object, y: object, options: Mapping[str, Any]
) -> tuple[Table, dict[Table, int]]:
    """Return one table with what all of ``models`` declare about its columns.

    If the explainers among them have different data, it is concatenated, and the dict has each table's first row.
    """
    scopes = [model.scope for model in models if isinstance(model, Explainer)]
    model_transform_pairs = [(model, options.get("transform")) for model in models if not isinstance(model, Explainer)]
    if not scopes:
        table_options = TableOptions(**{name: options[name] for name in _TABLE_OPTION_NAMES if name in options})
        return Table(X, y, table_options, build_model_declarations(model_transform_pairs)), {}
    first_table = scopes[0].table
    if not model_transform_pairs and all(scope.table is first_table for scope in scopes):
        return first_table, {}
    model_transform_pairs += [(scope.model, scope.model_options.transform) for scope in scopes]
    row_offsets: dict[Table, int] = {}
    distinct_tables: list[Table] = []
    for table in dict.fromkeys(scope.table for scope in scopes):
        equal_table = next((other for other in distinct_tables if other.has_same_data(table)), None)
        if equal_table is None:
            row_offsets[table] = sum(other.n_rows for other in distinct_tables)
            distinct_tables.append(table)
        else:
            row_offsets[table] = row_offsets[equal_table]
    if len(distinct_tables) == 1:
        return Table(first_table, None, first_table.options, build_model_declarations(model_transform_pairs)), {}
    return concatenate_tables(distinct_tables, build_model_declarations(model_transform_pairs)), row_offsets


def _move_to_table(
    explainer: Explainer, table: Table, row_offset: int | None, explainers_by_model: dict[Hashable, Explainer]
) -> Explainer:
    """Return an explainer of the same model and rows on ``table``, where those rows start at ``row_offset``.

    Explainers of one model share their predictions through ``explainers_by_model``, which this updates.
    """
    scope = explainer.scope
    model_options = vars(scope.model_options)
    key = (id(scope.model), *map(id, model_options.values()))
    if key not in explainers_by_model:
        explainers_by_model[key] = Explainer(scope.model, table, **model_options)
    if row_offset is None:
        segment = scope.segment.with_table(table)
    else:
        row_mask = np.zeros(table.n_rows, dtype=bool)
        row_mask[row_offset + scope.segment.row_indices] = True
        segment = Segment(table, row_mask, None, is_separate_table=True)
    moved_explainer = explainers_by_model[key].for_output(explainer.output)
    return moved_explainer.replace_scope(segment=segment, n_rows=segment.n_rows, refits=scope.refits)
