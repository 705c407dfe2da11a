"""Bands for rows that are sampled in groups or in blocks of time."""

import tracemalloc
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter

from effect_widgets import Explainer
from effect_widgets.effects import context
from tests.effects.intervals.regression_data import is_within_band

RNG = np.random.default_rng(0)
GROUPS = RNG.permutation(np.arange(360) % 30)
X = pd.DataFrame(
    {
        # Every group has the same number of rows at each value.
        "x": pd.Series(GROUPS).groupby(GROUPS).cumcount() % 3,
        "z": RNG.normal(size=30)[GROUPS] + RNG.normal(size=360),
    }
)
Y = X.x * X.z + RNG.normal(size=30)[GROUPS] + RNG.normal(size=360)


def predict_product(rows):
    return rows.x * rows.z


def compute_cluster_interval(values, design, contrasts, groups=GROUPS):
    """Return the cluster-robust intervals of ``contrasts``, with the correction G / (G − 1) alone."""
    test = sm.OLS(values, design).fit(cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False})
    test = test.t_test(contrasts)
    group_count = len(set(groups))
    scale = np.ravel(test.sd) * np.sqrt(group_count / (group_count - 1))
    return stats.t.interval(0.95, group_count - 1, test.effect, scale)


def test_pdp_bands_match_cluster_robust_intervals(monkeypatch):
    monkeypatch.setattr(context, "_BLOCK_VALUES", 100)
    monkeypatch.setattr(context, "MAX_CACHED_VALUES", 300)
    explainer = Explainer(predict_product, X, groups=GROUPS)
    expected = compute_cluster_interval(X.z, np.ones(360), [[1], [2]])
    pdp = explainer.pdp("x", grid=[1, 2], anchor=0)
    assert_allclose([pdp.lower, pdp.upper], expected)
    assert pdp.band == "95% bands cover the sampling of groups of rows, not refitting the model"
    slopes = explainer.pdp("x", slopes=True)
    assert_allclose(slopes.upper, expected[1][0])

    is_member = GROUPS < 12
    expected = compute_cluster_interval(X.z[is_member], np.ones(144), [[1], [2]], GROUPS[is_member])
    region_curve = explainer.groups("x", {"first": is_member}, grid=[1, 2])[0].curve
    segment_curve = explainer.split(is_member)[True].pdp("x", grid=[1, 2])
    for curve in (region_curve, segment_curve):
        assert_allclose([curve.lower, curve.upper], expected)


def test_pair_pdp_band_matches_cluster_robust_interval():
    explainer = Explainer(
        lambda rows: rows.x * rows.z * rows.u, X.assign(u=np.random.default_rng(1).random(360)), groups=GROUPS
    )
    surface = explainer.pdp(("x", "u"), grid=([1, 2], [1]))
    assert_allclose(surface.upper[:, 0], compute_cluster_interval(X.z, np.ones(360), [[1], [2]])[1])
    assert "groups of rows" in surface.band


def test_anchored_bin_bands_include_covariance_through_groups():
    explainer = Explainer(predict_product, X, Y, groups=GROUPS)
    design = pd.get_dummies(X.x, dtype=float).to_numpy()
    for method, values in ((explainer.observed, Y), (explainer.m_plot, predict_product(X))):
        curve = method("x", anchor=0)
        expected = compute_cluster_interval(values, design, [[-1, 1, 0], [-1, 0, 1]])
        assert_allclose([curve.lower[1:], curve.upper[1:]], expected)


def test_repeating_rows_within_groups_leaves_bands_unchanged():
    weights = np.random.default_rng(1).uniform(0.5, 2, 360)
    repeated_indices = np.repeat(np.arange(360), 4)

    def compute_limits(row_indices):
        rows = X.iloc[row_indices].reset_index(drop=True)
        options = {"groups": GROUPS[row_indices], "sample_weight": weights[row_indices]}
        explainer = Explainer(predict_product, rows, Y.to_numpy()[row_indices], **options)
        curves = [explainer.pdp("x"), explainer.ale("x"), explainer.local_effects("x"), explainer.residuals("x")]
        return np.concatenate([curve.upper for curve in curves])

    assert_allclose(compute_limits(repeated_indices), compute_limits(np.arange(360)))


def test_bin_within_one_group_has_band_of_group_effects():
    groups = np.repeat(np.arange(20), 50)
    rng = np.random.default_rng(1)
    group_effects = rng.normal(size=20)
    rows = pd.DataFrame({"x": groups + rng.random(1000)})
    y = 0.2 * rows.x + group_effects[groups] + 0.01 * rng.normal(size=1000)
    observed = Explainer(lambda rows: 0.2 * rows.x, rows, y, groups=groups).observed("x")
    assert_allclose(observed.upper - observed.values, 2.3 * group_effects.std(), rtol=0.3)


def test_segment_within_one_group_names_band_of_rows():
    is_member = GROUPS == 0
    pdp = Explainer(predict_product, X, groups=GROUPS).split(is_member)[True].pdp("x", grid=[1])
    assert_allclose(pdp.upper, stats.t.interval(0.95, 11, X.z[is_member].mean(), X.z[is_member].sem())[1])
    assert pdp.band == "95% bands cover the sampling of rows, not refitting the model"


@pytest.mark.slow
def test_many_groups_and_points_stay_within_memory(monkeypatch):
    monkeypatch.setattr(context, "MAX_CACHED_VALUES", 1_000_000)
    rng = np.random.default_rng(0)
    groups = np.arange(20_000) // 2
    rows = pd.DataFrame({"x": rng.random(20_000), "z": rng.normal(size=10_000)[groups]})
    explainer = Explainer(predict_product, rows, groups=groups)
    grid = np.linspace(1, 2, 2_500)
    tracemalloc.start()
    pdp = explainer.pdp("x", grid=grid)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 10_000 * len(grid) * 8  # The size of a sum for each group and point.
    assert_allclose(pdp.upper - pdp.values, 1.96 * grid / 100, rtol=0.08)


def sample_clustered_rows(rng):
    """Return two standard normal series that are correlated within groups of unequal sizes, X, and its options."""
    sizes = rng.lognormal(0, 0.5, 30)
    groups = np.r_[np.arange(30), rng.choice(30, 570, p=sizes / sizes.sum())]
    series = (rng.normal(size=(2, 30))[:, groups] + rng.normal(size=(2, 600))) / np.sqrt(2)
    return series, pd.DataFrame({"x": rng.random(600), "shared": rng.random(30)[groups]}), {"groups": groups}


def sample_time_ordered_rows(rng):
    """Return two standard normal AR(1) series, X with a sorted DatetimeIndex, and no options."""
    series = lfilter([0.6], [1, -0.8], rng.normal(size=(2, 700)))[:, 100:]
    rows = pd.DataFrame({"x": rng.random(600), "shared": np.linspace(0, 1, 600)})
    return series, rows.set_index(pd.date_range("2020-01-01", periods=600)), {}


@pytest.mark.slow
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("sample_rows", [sample_clustered_rows, sample_time_ordered_rows])
def test_bands_cover_true_curves_of_dependent_rows(sample_rows, is_weighted):
    rng = np.random.default_rng(0)
    is_covered = defaultdict(list)
    for _ in range(80):
        (z, noise), rows, options = sample_rows(rng)
        rows = rows.assign(z=z)
        options |= {"sample_weight": rng.uniform(0.2, 2, 600) if is_weighted else None, "derived": False}
        explainer = Explainer(predict_product, rows, predict_product(rows) + noise, **options)
        events = Explainer(lambda rows: np.full(len(rows), 0.3), rows, noise < stats.norm.ppf(0.3), **options)
        counts = Explainer(lambda rows: np.ones(len(rows)), rows, rng.poisson(np.exp(noise - 0.5)), **options)
        curves = {
            "pdp": explainer.pdp("x", grid=[1]),
            "ale": explainer.ale("x", anchor=0.5),
            "local effects": explainer.local_effects("x"),
            "m_plot": explainer.m_plot("x", anchor=0.5),
            "residuals": explainer.residuals("x"),
            "residuals of bins within few groups": explainer.residuals("shared"),
            "event residuals": events.residuals("x"),
            "event residuals of bins within few groups": events.residuals("shared"),
            "event ratios": events.observed("x", bins=5, anchor=0.5, ratio=True),
            "count residuals": counts.residuals("x"),
            "count residuals of bins within few groups": counts.residuals("shared"),
        }
        for name, curve in curves.items():
            is_covered[name] += is_within_band(curve, 1 if curve.ratio else 0).tolist()
    coverage = {name: np.mean(flags) for name, flags in is_covered.items()}
    assert all(0.9 <= fraction <= 0.99 for fraction in coverage.values()), coverage
    assert ("blocks of time" in curves["residuals"].band) == (sample_rows is sample_time_ordered_rows)
