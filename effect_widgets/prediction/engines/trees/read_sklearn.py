"""The readers for scikit-learn's decision trees and their ensembles."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from effect_widgets._typing import Estimator, FloatArray, IntArray, NativeTable
from effect_widgets.prediction.engines import link_functions
from effect_widgets.prediction.engines.preprocessing.preprocessor import to_dense_array
from effect_widgets.prediction.engines.trees.forest import (
    Forest,
    WeightedMedian,
    build_weighted_median,
    require_supported,
    unpack_bitset,
)
from effect_widgets.prediction.engines.trees.table_conversion import to_float32_array

type _LeafTransform = Callable[[int, FloatArray], FloatArray]
"""A function from a tree's index and stored leaf values to its terms of the raw score, of shape (leaves, outputs)."""


def read_tree_or_forest(model: Estimator) -> Forest:
    """Read a single decision tree, a random forest or an extra-trees ensemble."""
    estimators = getattr(model, "estimators_", [model])
    is_classifier = hasattr(model, "classes_")
    require_supported(not is_classifier or model.n_outputs_ == 1, "it classifies several targets")
    value_count = model.n_classes_ if is_classifier else model.n_outputs_
    first_output = 1 if is_classifier and value_count == 2 else 0  # A binary classifier outputs only its second class.
    return _build_forest(
        estimators,
        lambda _, values: values[:, first_output:],
        allows_missing=model.__sklearn_tags__().input_tags.allow_nan,
        base_scores=np.zeros(value_count - first_output),
        divisor=len(estimators),
    )


def read_bagging(model: Estimator) -> Forest:
    estimators = model.estimators_
    class_count = getattr(model, "n_classes_", 0)

    def expand_to_all_classes(tree_index: int, values: FloatArray) -> FloatArray:
        if not class_count:
            return values
        probabilities = np.zeros((len(values), class_count))
        probabilities[:, estimators[tree_index].classes_] = values
        if class_count == 2:
            return probabilities[:, 1:]
        return probabilities

    return _build_forest(
        estimators,
        expand_to_all_classes,
        allows_missing=model.__sklearn_tags__().input_tags.allow_nan,
        columns_by_tree=model.estimators_features_,
        base_scores=np.zeros(class_count if class_count > 2 else 1),
        divisor=len(estimators),
    )


def read_ada_boost(model: Estimator) -> Forest:
    estimators = model.estimators_
    weights = model.estimator_weights_[: len(estimators)]
    class_count = getattr(model, "n_classes_", 0)
    if not class_count:
        return _build_weighted_median_forest(estimators, weights)
    require_supported(class_count > 1, "it knows one class")

    def compute_votes(tree_index: int, values: FloatArray) -> FloatArray:
        """Return the tree's terms of ``decision_function``."""
        is_predicted_class = estimators[tree_index].classes_[values.argmax(axis=1), None] == model.classes_
        scores = np.where(is_predicted_class, 1, -1 / (class_count - 1)) * weights[tree_index] / weights.sum()
        if class_count == 2:
            return 2 * scores[:, 1:]
        return scores

    if class_count == 2:
        return _build_forest(estimators, compute_votes, base_scores=0.0, link_steps=(link_functions.apply_sigmoid,))
    link_steps = (*link_functions.build_scaling_steps(1 / (class_count - 1)), link_functions.apply_softmax)
    return _build_forest(estimators, compute_votes, base_scores=np.zeros(class_count), link_steps=link_steps)


def _build_weighted_median_forest(estimators: list[Estimator], weights: FloatArray) -> Forest:
    trees = [estimator.tree_ for estimator in estimators]
    leaf_values = np.concatenate([tree.value[tree.feature < 0].ravel() for tree in trees])
    median = build_weighted_median(leaf_values, weights.astype(float))

    def compute_rank_fields(tree_index: int, values: FloatArray) -> FloatArray:
        return (np.searchsorted(median.sorted_values, values) << median.rank_shifts[tree_index]).astype(float)

    return _build_forest(
        estimators,
        compute_rank_fields,
        base_scores=np.zeros(median.output_offsets[-1] + 1),
        output_offsets=median.output_offsets,
        weighted_median=median,
    )


def read_gradient_boosting(model: Estimator) -> Forest:
    require_supported(model.init is None or model.init == "zero", "its initial estimator may vary by row")
    stage_count, output_count = model.estimators_.shape
    initial_scores = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))
    return _build_forest(
        list(model.estimators_.ravel()),
        lambda _, values: values * model.learning_rate,
        base_scores=initial_scores,
        link_steps=link_functions.read_sklearn_loss(model._loss),
        output_offsets=np.tile(np.arange(output_count), stage_count),
    )


def _build_forest(
    estimators: list[Estimator],
    transform_leaves: _LeafTransform,
    *,
    base_scores: ArrayLike,
    link_steps: link_functions.LinkSteps = (),
    allows_missing: bool = False,
    columns_by_tree: Sequence[IntArray] | None = None,
    output_offsets: IntArray | int = 0,
    divisor: int = 1,
    weighted_median: WeightedMedian | None = None,
) -> Forest:
    """Combine fitted decision trees. ``columns_by_tree`` has the columns of each, if it was fitted on a subset."""
    trees = [estimator.tree_ for estimator in estimators]
    return Forest(
        node_counts=[tree.node_count for tree in trees],
        column=_read_split_columns(trees, columns_by_tree),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        left=np.concatenate([tree.children_left for tree in trees]),
        right=np.concatenate([tree.children_right for tree in trees]),
        missing_left=np.concatenate([tree.missing_go_to_left for tree in trees]),
        leaf_values=_read_leaf_values(trees, transform_leaves),
        base_scores=base_scores,
        to_matrix=partial(_convert_table, allows_missing=allows_missing),
        link_steps=link_steps,
        output_offsets=output_offsets,
        divisor=divisor,
        weighted_median=weighted_median,
    )


def _read_split_columns(trees: list[Estimator], columns_by_tree: Sequence[IntArray] | None) -> IntArray:
    """Return the column of the full table that each node splits on, or a negative number at a leaf."""
    if columns_by_tree is None:
        return np.concatenate([tree.feature for tree in trees])
    split_columns = []
    for tree_index, tree in enumerate(trees):
        columns = tree.feature.copy()
        is_split = columns >= 0
        columns[is_split] = columns_by_tree[tree_index][columns[is_split]]
        split_columns.append(columns)
    return np.concatenate(split_columns)


def _read_leaf_values(trees: list[Estimator], transform_leaves: _LeafTransform) -> sparse.coo_matrix:
    """Return the transformed leaf values of all ``trees``, of shape (nodes, outputs per tree)."""
    entries = []
    node_count = 0
    for tree_index, tree in enumerate(trees):
        leaf_indices = np.flatnonzero(tree.feature < 0)
        values = transform_leaves(tree_index, tree.value.take(leaf_indices, axis=0).reshape(len(leaf_indices), -1))
        flat_indices = np.flatnonzero(values != 0)
        rows, columns = np.divmod(flat_indices, values.shape[1])
        entries.append((values.take(flat_indices), node_count + leaf_indices[rows], columns))
        node_count += tree.node_count
    nonzero_values, node_indices, output_indices = map(np.concatenate, zip(*entries, strict=True))
    return sparse.coo_matrix((nonzero_values, (node_indices, output_indices)), shape=(node_count, values.shape[1]))


def _convert_table(table: NativeTable, allows_missing: bool) -> FloatArray:
    """Convert ``table`` to float32. Input that the model rejects is unsupported, so the model raises its own error."""
    matrix = to_float32_array(table)
    require_supported(not np.isinf(matrix).any(), "the table holds an infinity, which the model refuses")
    if not allows_missing or sparse.issparse(table):
        require_supported(not np.isnan(matrix).any(), "the table has missing values, which the model refuses")
    return matrix


def read_hist_gradient_boosting(model: Estimator) -> Forest:
    trees = [tree for stage in model._predictors for tree in stage]
    # Joining bytes avoids the promotion of a structured dtype for each tree.
    nodes = np.frombuffer(b"".join(tree.nodes.tobytes() for tree in trees), dtype=trees[0].nodes.dtype)
    node_counts = [len(tree.nodes) for tree in trees]
    tree_index_by_node = np.repeat(np.arange(len(trees)), node_counts)
    is_split = nodes["is_leaf"] == 0
    if model.is_categorical_ is None:
        column_order = np.arange(model.n_features_in_)
    else:  # The model moves its categorical columns to the front.
        column_order = np.argsort(~model.is_categorical_, kind="stable")
    category_sets = {}
    for node_index in np.flatnonzero(is_split & (nodes["is_categorical"] != 0)):
        bitsets = trees[tree_index_by_node[node_index]].raw_left_cat_bitsets
        category_sets[int(node_index)] = unpack_bitset(bitsets[nodes["bitset_idx"][node_index]]).nonzero()[0]
    return Forest(
        node_counts=node_counts,
        column=np.where(is_split, column_order[nodes["feature_idx"]], -1),
        threshold=nodes["num_threshold"],
        left=nodes["left"],
        right=nodes["right"],
        missing_left=nodes["missing_go_to_left"],
        leaf_values=nodes["value"],
        base_scores=model._baseline_prediction,
        output_offsets=np.arange(len(trees)) % model.n_trees_per_iteration_,
        category_sets=category_sets,
        to_matrix=partial(_apply_hist_preprocessor, model._preprocessor, column_order),
        link_steps=link_functions.read_sklearn_loss(model._loss),
    )


def _apply_hist_preprocessor(preprocessor: Estimator | None, column_order: IntArray, table: NativeTable) -> FloatArray:
    """Encode ``table`` with the model's internal ``preprocessor``, and undo its ``column_order``."""
    if preprocessor is None:
        return to_dense_array(table)
    if isinstance(table, np.ndarray) and hasattr(preprocessor, "feature_names_in_"):
        table = pd.DataFrame(table, columns=preprocessor.feature_names_in_)
    return to_dense_array(preprocessor.transform(table))[:, np.argsort(column_order)]
