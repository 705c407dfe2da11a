"""Approximate nearest neighbors, compared with a KD-tree."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import KDTree

from effect_widgets.data.dependencies.ties.z_order import MAX_COORDINATE, find_approximate_neighbors

ROW_COUNT = 800


def compute_distances(discrete_count, continuous_count):
    """Return the distances of random rows to their two approximate neighbors, and to their two nearest rows."""
    rng = np.random.default_rng(0)
    discrete = rng.choice([0, 1, MAX_COORDINATE], size=(discrete_count, ROW_COUNT))
    continuous = rng.integers(MAX_COORDINATE + 1, size=(continuous_count, ROW_COUNT))
    neighbors = find_approximate_neighbors(discrete, continuous, 2)
    assert np.all((neighbors != np.arange(ROW_COUNT)) & (neighbors[0] != neighbors[1]))
    points = np.vstack([1e6 * discrete, continuous]).T
    return np.linalg.norm(points[neighbors] - points, axis=2), KDTree(points).query(points, [2, 3])[0].T


@pytest.mark.parametrize(("discrete_count", "continuous_count"), [(3, 0), (2, 1), (0, 1)])
def test_neighbors_are_nearest_with_one_continuous_coordinate(discrete_count, continuous_count):
    assert_allclose(*compute_distances(discrete_count, continuous_count))


@pytest.mark.parametrize(("discrete_count", "continuous_count"), [(0, 2), (1, 2), (0, 3)])
def test_neighbors_are_almost_nearest_with_several_continuous_coordinates(discrete_count, continuous_count):
    actual, expected = compute_distances(discrete_count, continuous_count)
    assert actual.mean() < 1.25 * expected.mean()
