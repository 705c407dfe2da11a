"""Samples that favor unusual outcomes, and the weights that undo that selection."""

import numpy as np
import pytest

from effect_widgets import Explainer
from effect_widgets.models.outcomes.sampling import MEDIUM_SAMPLE, SMALL_SAMPLE, sample_by_outcome

RNG = np.random.default_rng(0)
X = RNG.normal(size=(20_000, 1))


def create_table(y, **options):
    return Explainer(lambda X: X[:, 0], X[: len(y)], y, **options).scope.table


def test_weighted_sample_estimates_mean_of_rare_outcome():
    y = (RNG.random(len(X)) < 0.01) * RNG.lognormal(0, 2, len(X))
    weights = RNG.integers(3, size=len(X))
    sample = sample_by_outcome(create_table(y, sample_weight=weights), MEDIUM_SAMPLE)
    assert np.argmax(y * weights) in sample.row_indices
    assert weights[sample.row_indices].all()
    expected = np.average(y, weights=weights)
    assert np.average(y[sample.row_indices], weights=sample.weights) == pytest.approx(expected, rel=0.05)


def test_small_sample_has_every_class():
    y = np.repeat(["common", "rare", "rarer"], [1_995, 4, 1])[RNG.permutation(2_000)]
    assert set(y[sample_by_outcome(create_table(y), SMALL_SAMPLE).row_indices]) == set(y)
