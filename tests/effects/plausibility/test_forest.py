"""Extremely randomized trees on uint8 inputs."""

import numpy as np
from numpy.testing import assert_array_equal

from effect_widgets.effects.plausibility.forest import Forest

ROW_COUNT = 600
TRAINING_INDICES = np.arange(ROW_COUNT).reshape(2, -1)


def make_inputs(column_count):
    return np.random.default_rng(0).integers(256, size=(column_count, ROW_COUNT), dtype=np.uint8)


def fit_forest(inputs, target, min_leaf_size=5):
    return Forest(inputs, target[:, None], TRAINING_INDICES, min_leaf_size, np.random.default_rng(0))


def test_forest_stops_at_pure_leaves():
    inputs = make_inputs(3)
    inputs[0] = 255 * (inputs[0] > 200)
    forest = fit_forest(inputs, inputs[0] / 255)
    assert forest.leaf_count == 4
    assert_array_equal(forest.find_leaves(inputs), [inputs[0] // 255, inputs[0] // 255 + 2])


def test_forest_has_single_leaves_for_constant_inputs():
    inputs = np.full((2, ROW_COUNT), 7, dtype=np.uint8)
    assert fit_forest(inputs, np.linspace(-1, 1, ROW_COUNT)).leaf_count == 2


def test_forest_routes_training_rows_to_every_leaf():
    inputs = make_inputs(40)
    forest = fit_forest(inputs, inputs[:5].mean(axis=0) / 255)
    training_leaves = np.take_along_axis(forest.find_leaves(inputs), TRAINING_INDICES, axis=1)
    assert forest.leaf_count > 50
    assert np.bincount(training_leaves.ravel(), minlength=forest.leaf_count).min() >= 3


def test_forest_leaves_are_independent_of_batch():
    inputs = make_inputs(40)
    forest = fit_forest(inputs, inputs.mean(axis=0) / 255)
    single_row_leaves = [forest.find_leaves(inputs[:, [index]]) for index in range(100)]
    assert_array_equal(np.hstack(single_row_leaves), forest.find_leaves(inputs)[:, :100])


def test_forest_resolves_sum_of_many_columns_among_noise():
    inputs = make_inputs(100)
    target = inputs[:8].mean(axis=0) / 255
    leaves = fit_forest(inputs, target).find_leaves(inputs)[0, TRAINING_INDICES[1]]
    held_out_target = target[TRAINING_INDICES[1]]
    leaf_means = np.bincount(leaves, held_out_target) / np.bincount(leaves).clip(1)
    assert np.var(held_out_target - leaf_means[leaves]) < 0.2 * np.var(held_out_target)
