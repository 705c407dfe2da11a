"""The reader for CatBoost's symmetric trees on numeric features, which parses the public JSON format."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from effect_widgets._typing import Estimator, FloatArray, IntArray
from effect_widgets.models.adapters import create_adapter
from effect_widgets.prediction.engines import link_functions
from effect_widgets.prediction.engines.trees.forest import Forest, require_supported
from effect_widgets.prediction.engines.trees.table_conversion import to_float32_array


def _convert_log_std_to_variance(scores: FloatArray) -> None:
    np.exp(2 * scores[1], out=scores[1])


_STEPS_BY_PREDICTION_TYPE: dict[str, link_functions.LinkSteps] = {
    "RawFormulaVal": (),
    "Exponent": (link_functions.apply_exp,),
    "RMSEWithUncertainty": (_convert_log_std_to_variance,),
}
_STEPS_BY_MULTICLASS_LOSS: dict[str, link_functions.LinkSteps] = {
    **dict.fromkeys(["MultiClass", "PythonUserDefinedPerObject"], (link_functions.apply_softmax,)),
    **dict.fromkeys(["MultiClassOneVsAll", "MultiLogloss", "MultiCrossEntropy"], (link_functions.apply_sigmoid,)),
}


class _ExpandedTree(NamedTuple):
    """A complete binary tree in breadth-first order, with one entry per node in each array."""

    feature_indices: IntArray
    """The index among the float features, or -1 at a leaf."""
    thresholds: FloatArray
    values: FloatArray


def read_catboost_forest(model: Estimator) -> Forest:
    non_numeric_features = (
        model.get_cat_feature_indices() + model.get_text_feature_indices() + model.get_embedding_feature_indices()
    )
    require_supported(not non_numeric_features, "it has categorical, text or embedding features")
    with TemporaryDirectory() as directory:
        path = Path(directory, "model.json")
        model.save_model(str(path), format="json")
        model_json = json.loads(path.read_bytes())
    require_supported("oblivious_trees" in model_json, "its trees are not symmetric")
    features = model_json["features_info"]["float_features"]
    scale, bias = model_json["scale_and_bias"]
    # The appended entries are for the leaves, whose feature index is -1.
    column_by_feature = np.array([feature["flat_feature_index"] for feature in features] + [-1])
    missing_left_by_feature = np.array([feature["nan_value_treatment"] != "AsTrue" for feature in features] + [True])

    trees = [_expand_tree(tree) for tree in model_json["oblivious_trees"]]
    node_counts = [len(tree.feature_indices) for tree in trees]
    feature_indices = np.concatenate([tree.feature_indices for tree in trees])
    local_indices = np.concatenate([np.arange(node_count) for node_count in node_counts])
    leaf_values = np.concatenate([tree.values for tree in trees])
    return Forest(
        node_counts=node_counts,
        column=column_by_feature[feature_indices],
        threshold=np.concatenate([tree.thresholds for tree in trees]).astype(np.float32),
        left=2 * local_indices + 1,
        right=2 * local_indices + 2,
        missing_left=missing_left_by_feature[feature_indices],
        leaf_values=scale * leaf_values,
        base_scores=np.zeros(leaf_values.shape[1]) + (bias or 0),
        is_symmetric=True,
        to_matrix=to_float32_array,
        link_steps=_read_link_steps(model, model_json["model_info"], leaf_values.shape[1]),
    )


def _read_link_steps(model: Estimator, model_info: dict[str, Any], output_count: int) -> link_functions.LinkSteps:
    """Return the link of a classifier's probabilities, or that of the type of prediction that ``predict`` returns."""
    if create_adapter(model).get_class_labels() is None:
        prediction_type = "RawFormulaVal"
        if hasattr(model, "_get_default_prediction_type"):  # CatBoostRegressor selects it by the loss.
            prediction_type = model._get_default_prediction_type()
        return link_functions.get_known_steps(_STEPS_BY_PREDICTION_TYPE, prediction_type, "prediction type")
    if output_count == 1:
        return (link_functions.apply_sigmoid,)
    return link_functions.get_known_steps(_STEPS_BY_MULTICLASS_LOSS, _read_multiclass_loss(model_info), "loss")


def _read_multiclass_loss(model_info: dict[str, Any]) -> str:
    if "loss_function" in model_info:  # A sum of models records its loss as JSON text, and has no parameters.
        return json.loads(model_info["loss_function"])["type"]
    return model_info.get("params", {}).get("loss_function", {}).get("type", "MultiClass")


def _expand_tree(tree: dict[str, Any]) -> _ExpandedTree:
    # The last split determines the highest bit of the leaf index. With it at the root, the leaves are in stored order.
    splits = (tree["splits"] or [])[::-1]
    node_count_by_depth = 2 ** np.arange(len(splits) + 1)
    leaf_values = np.reshape(tree["leaf_values"], (node_count_by_depth[-1], -1))
    split_values = np.zeros_like(leaf_values[1:])
    return _ExpandedTree(
        feature_indices=np.repeat([split["float_feature_index"] for split in splits] + [-1], node_count_by_depth),
        thresholds=np.repeat([split["border"] for split in splits] + [0.0], node_count_by_depth),
        values=np.concatenate([split_values, leaf_values]),
    )
