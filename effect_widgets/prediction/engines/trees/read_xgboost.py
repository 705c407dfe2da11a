"""The reader for XGBoost's boosters and their scikit-learn wrappers, which parses the public JSON format."""

import json
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy import sparse

from effect_widgets._typing import Estimator, FloatArray, IntArray, NativeTable
from effect_widgets.prediction.engines.trees.forest import Forest, require_supported
from effect_widgets.prediction.engines.trees.table_conversion import (
    encode_categories,
    find_categorical_columns,
    to_float32_array,
)
from effect_widgets.prediction.engines.trees.xgboost_objectives import read_objective

type _JsonObject = dict[str, Any]


@dataclass(frozen=True)
class _TableConverter:
    """The conversion of a table to a float32 matrix, as XGBoost does it."""

    training_categories: list[list[Hashable]]
    """The categories of each column, or an empty list if the model does not store them."""
    categorical_columns: list[int]
    missing_value: float
    allows_infinity: bool

    def to_matrix(self, table: NativeTable) -> FloatArray:
        if sparse.issparse(table):
            matrix = _densify_with_nan(table)
        else:
            matrix = self._encode_dense_table(table)
        require_supported(
            self.allows_infinity or not np.isinf(matrix).any(), "the table holds an infinity, which the model refuses"
        )
        if np.isnan(self.missing_value) and not self.categorical_columns:
            return matrix
        is_missing = matrix == np.float32(self.missing_value)
        if (frame_columns := find_categorical_columns(table)) and not _detect_missing_category_codes():
            is_missing[:, frame_columns] = False
        matrix = np.where(is_missing, np.float32(np.nan), matrix)
        matrix[:, self.categorical_columns] = np.floor(matrix[:, self.categorical_columns])
        return matrix

    def _encode_dense_table(self, table: NativeTable) -> FloatArray:
        categories_by_column = {}
        for index in find_categorical_columns(table):
            table_categories = table.iloc[:, index].dtype.categories
            if self.training_categories:
                categories = self.training_categories[index]
            else:
                categories = table_categories
            require_supported(table_categories.isin(categories).all(), "a category is unknown to the model")
            categories_by_column[index] = categories
        return to_float32_array(encode_categories(table, categories_by_column))


@cache
def _detect_missing_category_codes() -> bool:
    """Return whether the installed XGBoost treats a DataFrame's category as missing if its code equals ``missing``."""
    import xgboost

    frame = pd.DataFrame({"category": pd.Categorical(["a", "b"])})
    return xgboost.DMatrix(frame, missing=0, enable_categorical=True, nthread=1).num_nonmissing() == 1


def _densify_with_nan(table: sparse.spmatrix) -> FloatArray:
    """Convert a sparse ``table`` to a dense one. For XGBoost, an entry that is not stored is missing, not zero."""
    entries = table.tocoo()
    matrix = np.full(table.shape, np.nan, dtype=np.float32)
    matrix[entries.row, entries.col] = entries.data
    return matrix


def read_xgboost_forest(model: Estimator) -> Forest:
    is_wrapper = hasattr(model, "get_booster")
    booster = model.get_booster() if is_wrapper else model
    learner = json.loads(booster.save_raw("json"))["learner"]
    gradient_booster = learner["gradient_booster"]
    require_supported(gradient_booster["name"] != "gblinear", "a gblinear booster has no trees")
    objective = read_objective(model, learner["objective"]["name"])
    ensemble = gradient_booster.get("gbtree", gradient_booster)["model"]
    trees = ensemble["trees"]
    if is_wrapper and "best_iteration" in learner["attributes"]:  # A plain Booster uses all its trees.
        trees = trees[: ensemble["iteration_indptr"][model.best_iteration + 1]]
    require_supported(all(int(tree["tree_param"]["size_leaf_vector"]) <= 1 for tree in trees), "its leaves are vectors")

    node_counts = [len(tree["left_children"]) for tree in trees]
    left = _concatenate_field(trees, "left_children")
    split_conditions = _concatenate_field(trees, "split_conditions", np.float32)  # At a leaf, this is its value.
    # Newer releases store dart's weights next to the trees.
    tree_weights = gradient_booster.get("weight_drop") or ensemble.get("weight_drop") or [1.0] * len(trees)
    node_weights = np.repeat(tree_weights[: len(trees)], node_counts)
    converter = _TableConverter(
        training_categories=[_decode_categories(encoding) for encoding in ensemble.get("cats", {}).get("enc", [])],
        categorical_columns=[index for index, kind in enumerate(learner["feature_types"]) if kind == "c"],
        missing_value=model.missing if is_wrapper and model.missing is not None else np.nan,
        allows_infinity=is_wrapper,
    )
    return Forest(
        node_counts=node_counts,
        column=np.where(left < 0, -1, _concatenate_field(trees, "split_indices")),
        threshold=np.nextafter(split_conditions, np.float32(-np.inf)),  # XGBoost tests x < t, in float32.
        left=left,
        right=_concatenate_field(trees, "right_children"),
        missing_left=_concatenate_field(trees, "default_left", bool),
        leaf_values=split_conditions * node_weights,
        base_scores=objective.to_margin(_read_base_scores(learner)),
        output_offsets=np.array(ensemble["tree_info"][: len(trees)], dtype=int),
        category_sets=_read_category_sets(trees),
        set_members_go_left=False,
        to_matrix=converter.to_matrix,
        link_steps=objective.link_steps,
        tolerance=2e-5,  # XGBoost sums in float32.
    )


def _concatenate_field(trees: list[_JsonObject], name: str, dtype: DTypeLike = np.int64) -> np.ndarray:
    return np.fromiter(chain.from_iterable(tree[name] for tree in trees), dtype=dtype)


def _read_category_sets(trees: list[_JsonObject]) -> dict[int, IntArray]:
    """Return the category codes that go right at each categorical split, by node index in the forest."""
    category_sets: dict[int, IntArray] = {}
    root_index = 0
    for tree in trees:
        segments = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
        for node_index, start, size in segments:
            if tree["left_children"][node_index] >= 0:
                category_sets[root_index + node_index] = np.array(tree["categories"][start : start + size], dtype=int)
        root_index += len(tree["left_children"])
    return category_sets


def _read_base_scores(learner: _JsonObject) -> FloatArray:
    """Return ``base_score``, with one entry per output."""
    parameters = learner["learner_model_param"]
    output_count = max(int(parameters["num_class"]), int(parameters["num_target"]))
    return np.array(json.loads(parameters["base_score"]), dtype=np.float32) + np.zeros(output_count)


def _decode_categories(encoding: _JsonObject) -> list[Hashable]:
    """Return the categories of one column. Strings are stored as concatenated bytes with offsets."""
    if "offsets" not in encoding:
        return encoding["values"]
    text_bytes = encoding["utf8_bytes"] if "utf8_bytes" in encoding else encoding["values"]  # Renamed in XGBoost 3.5.
    require_supported(all(0 <= byte < 128 for byte in text_bytes), "XGBoost stores non-ASCII categories corrupted")
    return [bytes(text_bytes[start:stop]).decode() for start, stop in pairwise(encoding["offsets"])]
