"""The reader for LightGBM's boosters and their scikit-learn wrappers, which parses the public text format."""

from collections.abc import Hashable
from functools import partial
from itertools import accumulate

import numpy as np
from numpy.typing import DTypeLike

from effect_widgets._typing import BoolArray, Estimator, FloatArray, IntArray, NativeTable
from effect_widgets.prediction.engines import link_functions
from effect_widgets.prediction.engines.preprocessing.preprocessor import to_dense_array
from effect_widgets.prediction.engines.trees.forest import Forest, require_supported, unpack_bitset
from effect_widgets.prediction.engines.trees.table_conversion import encode_categories, find_categorical_columns

_ZERO_THRESHOLD = float(np.float32(1e-35))
"""The magnitude up to which LightGBM treats a value as zero."""

_BITS_PER_WORD = 32

# The bit fields of a split's decision_type.
_CATEGORICAL_MASK = 0b0001
_DEFAULT_LEFT_MASK = 0b0010
_MISSING_TYPE_MASK = 0b1100
_MISSING_TYPE_NONE = 0b0000
_MISSING_TYPE_ZERO = 0b0100

_STEPS_BY_OBJECTIVE: dict[str, link_functions.LinkSteps] = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile", "mape"], ()),
    **dict.fromkeys(["lambdarank", "rank_xendcg", "custom"], ()),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], (link_functions.apply_exp,)),
    **dict.fromkeys(["binary", "cross_entropy", "multiclassova"], (link_functions.apply_sigmoid,)),
    "cross_entropy_lambda": (link_functions.apply_softplus,),
    "multiclass": (link_functions.apply_softmax,),
}


type _TreeFields = dict[str, str]


def read_lightgbm_forest(model: Estimator) -> Forest:
    booster = _get_booster(model)
    header_text, *tree_texts = booster.model_to_string().partition("end of trees")[0].split("\nTree=")
    require_supported(tree_texts, "it has no trees")
    header = _parse_fields(header_text.splitlines())
    trees = [_parse_fields(text.splitlines()) for text in tree_texts]
    require_supported(all(tree.get("is_linear", "0") == "0" for tree in trees), "its leaves are linear models")

    # Each tree has a node for each split, followed by one for each leaf.
    split_counts = _parse_array(trees, "num_leaves") - 1
    is_split = np.tile([True, False], len(trees)).repeat(np.column_stack([split_counts, split_counts + 1]).ravel())

    def expand_to_nodes(values: np.ndarray, node_mask: BoolArray = is_split) -> np.ndarray:
        node_values = np.full(len(node_mask), -1, dtype=values.dtype)
        node_values[node_mask] = values
        return node_values

    def parse_children(name: str) -> IntArray:
        children = _parse_array(trees, name)  # Leaf i is stored as ~i.
        return expand_to_nodes(np.where(children < 0, split_counts.repeat(split_counts) + ~children, children))

    column = expand_to_nodes(_parse_array(trees, "split_feature"))
    threshold = expand_to_nodes(_parse_array(trees, "threshold", float))
    decision_type = expand_to_nodes(_parse_array(trees, "decision_type"))
    is_numeric = is_split & (decision_type & _CATEGORICAL_MASK == 0)
    categorical_nodes = np.flatnonzero(is_split & ~is_numeric)
    tree_indices = np.cumsum(2 * split_counts + 1).searchsorted(categorical_nodes, side="right")
    category_sets = _read_category_sets(trees, tree_indices, threshold[categorical_nodes].astype(int))
    missing_type = decision_type & _MISSING_TYPE_MASK
    zero_as_missing_columns = _find_zero_as_missing_columns(column[is_numeric], missing_type[is_numeric])
    # In a column that had no missing values in training, a missing value is read as 0.
    default_left = np.where(missing_type == _MISSING_TYPE_NONE, threshold >= 0, decision_type & _DEFAULT_LEFT_MASK != 0)
    output_count = int(header["num_tree_per_iteration"])
    return Forest(
        node_counts=2 * split_counts + 1,
        column=column,
        threshold=threshold,
        left=parse_children("left_child"),
        right=parse_children("right_child"),
        missing_left=is_numeric & default_left,  # At a categorical split, missing values go right.
        leaf_values=expand_to_nodes(_parse_array(trees, "leaf_value", float), ~is_split),
        divisor=len(trees) // output_count if "average_output" in header else 1,
        base_scores=np.zeros(output_count),
        output_offsets=np.arange(len(trees)) % output_count,
        category_sets=dict(zip(categorical_nodes.tolist(), category_sets, strict=True)),
        to_matrix=partial(_convert_table, booster.pandas_categorical, zero_as_missing_columns),
        link_steps=_read_link_steps(header.get("objective") or "custom"),
    )


def _read_link_steps(objective_line: str) -> link_functions.LinkSteps:
    """Return the link for an objective with its options, such as ``binary sigmoid:2`` or ``regression sqrt``."""
    objective, *option_items = objective_line.split()
    steps = link_functions.get_known_steps(_STEPS_BY_OBJECTIVE, objective, "objective")
    options = _parse_fields(option_items, separator=":")
    unknown_options = sorted(options.keys() - {"num_class", "sigmoid", "sqrt"})
    require_supported(not unknown_options, f"no fast route knows its objective, {objective_line}")
    if "sqrt" in options and not steps:  # The objectives with a log link ignore the option.
        return (_apply_signed_square,)
    return (*link_functions.build_scaling_steps(float(options.get("sigmoid", 1))), *steps)


def _apply_signed_square(scores: FloatArray) -> None:
    scores *= np.abs(scores)


def _get_booster(model: Estimator) -> Estimator:
    """Return the booster of ``model``, unless its wrapper predicts differently from the booster's trees."""
    booster = getattr(model, "booster_", model)
    if booster is not model:
        require_supported(not model.get_params().get("pred_early_stop"), "pred_early_stop changes its predictions")
        is_custom_classifier = hasattr(model, "classes_") and callable(model.objective)
        require_supported(not is_custom_classifier, "it classifies by a custom objective")
    return booster


def _parse_fields(items: list[str], separator: str = "=") -> dict[str, str]:
    """Parse ``items`` of the form ``key=value``. An item without ``separator`` has an empty value."""
    fields = {}
    for item in items:
        key, _, value = item.partition(separator)
        fields[key] = value
    return fields


def _parse_array(trees: list[_TreeFields], name: str, dtype: DTypeLike = np.int64) -> np.ndarray:
    """Parse the field ``name`` of all ``trees`` into one array."""
    return np.array(" ".join(tree.get(name, "") for tree in trees).split(), dtype=dtype)


def _read_category_sets(trees: list[_TreeFields], tree_indices: IntArray, bitset_indices: IntArray) -> list[IntArray]:
    """Return the category codes in each of the bitsets ``bitset_indices`` of the trees ``tree_indices``."""
    word_offsets = [list(map(int, tree.get("cat_boundaries", "0").split())) for tree in trees]
    first_words = list(accumulate((offsets[-1] for offsets in word_offsets), initial=0))
    bits = unpack_bitset(_parse_array(trees, "cat_threshold"))
    category_sets = []
    for tree_index, bitset_index in zip(tree_indices.tolist(), bitset_indices.tolist(), strict=True):
        start = first_words[tree_index] + word_offsets[tree_index][bitset_index]
        stop = first_words[tree_index] + word_offsets[tree_index][bitset_index + 1]
        category_sets.append(bits[_BITS_PER_WORD * start : _BITS_PER_WORD * stop].nonzero()[0])
    return category_sets


def _find_zero_as_missing_columns(split_columns: IntArray, missing_types: IntArray) -> IntArray:
    """Return the columns in which zero is a missing value. All numeric splits on such a column must agree."""
    is_zero_missing = missing_types == _MISSING_TYPE_ZERO
    columns = np.unique(split_columns[is_zero_missing])
    require_supported(is_zero_missing[np.isin(split_columns, columns)].all(), "its rules for zero are mixed")
    return columns


def _convert_table(
    training_categories: list[list[Hashable]] | None, zero_as_missing_columns: IntArray, table: NativeTable
) -> FloatArray:
    """Convert ``table`` to a matrix as LightGBM does."""
    if isinstance(table, np.ndarray) and table.dtype != float:
        table = table.astype(np.float32)
    if categorical_columns := find_categorical_columns(table):
        categories = training_categories or [table.dtypes.iloc[index].categories for index in categorical_columns]
        table = encode_categories(table, dict(zip(categorical_columns, categories, strict=True)))
    matrix = to_dense_array(table)
    matrix = np.where(np.abs(matrix) <= _ZERO_THRESHOLD, 0.0, matrix)
    values = matrix[:, zero_as_missing_columns]
    matrix[:, zero_as_missing_columns] = np.where(values == 0, np.nan, values)
    return matrix
