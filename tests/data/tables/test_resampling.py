"""Halves of rows, groups and counts, and their variance against that of a mean over new tables."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom

from effect_widgets.data.tables.resampling import HalfSampler, compute_class_variance_factor

HALF_COUNT = 600


def draw_halves(sampler):
    return list(map(sampler.draw_half, range(HALF_COUNT)))


def estimate_variance(sampler, compute_statistic):
    halves = draw_halves(sampler)
    factor = sampler.compute_variance_factor(np.mean([half.unit_count for half in halves]))
    return factor * np.var(list(map(compute_statistic, halves)), ddof=1)


@pytest.mark.parametrize("row_count", [5, 30])
def test_half_means_have_variance_of_whole_mean(row_count):
    values = np.random.default_rng(0).normal(size=row_count)
    variance = estimate_variance(HalfSampler(row_count, 0), lambda half: values[half.row_offsets].mean())
    assert_allclose(variance, values.var(ddof=1) / row_count, rtol=0.15)


def test_half_has_whole_groups_in_original_order():
    codes = np.arange(60) % 10
    half = HalfSampler(60, 0, codes).draw_half(0)
    assert np.all(np.diff(half.row_offsets) > 0)
    assert sorted(np.bincount(codes[half.row_offsets], minlength=10)) == [0] * 5 + [6] * 5


def test_trials_are_halved_as_observations():
    sampler = HalfSampler(2, 0, counts=np.array([600, 400]), success_counts=np.array([150, 50]))
    assert sampler.draw_half(0).counts.sum() == 500
    assert_allclose(estimate_variance(sampler, lambda half: half.success_counts.sum() / 500), 0.16 / 1000, rtol=0.15)


def test_many_rare_categories_do_not_reduce_variance():
    rng = np.random.default_rng(0)
    categories = rng.integers(200, size=500)
    values = rng.normal(size=500)
    sampler = HalfSampler(500, 0, feature_strata=[categories])
    assert set(categories[sampler.draw_half(0).row_offsets]) == set(categories)
    assert_allclose(estimate_variance(sampler, lambda half: values[half.row_offsets].mean()), 1 / 500, rtol=0.2)


def test_category_of_two_rows_has_variance_of_its_mean():
    values = np.r_[1.0, -1.0, np.zeros(38)]
    sampler = HalfSampler(40, 0, feature_strata=[np.arange(40) < 2])
    variance = estimate_variance(sampler, lambda half: values[half.row_offsets[half.row_offsets < 2]].mean())
    assert_allclose(variance, values[:2].var(ddof=1) / 2, rtol=0.05)


def test_group_labels_are_not_stratified():
    codes = np.arange(100) // 4
    assert len(HalfSampler(100, 0, codes, feature_strata=[codes]).draw_half(0).row_offsets) == 13 * 4


@pytest.mark.parametrize("event_count", [2, 3, 6])
def test_rare_class_keeps_binomial_variance(event_count):
    is_event = np.arange(400) < event_count
    sampler = HalfSampler(400, 0, class_labels=[is_event])
    counts = [is_event[half.row_offsets].sum() for half in draw_halves(sampler)]
    assert min(counts) == 1
    assert_allclose(np.var(counts) * compute_class_variance_factor(event_count), binom.var(event_count, 0.5), rtol=0.15)
