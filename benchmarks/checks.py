"""Checks of timed results. Each takes a ``Problem`` and a result, and raises AssertionError if a number is wrong.

The reference is the model's own ``predict`` where a short formula exists, and otherwise the generic engine.
"""

from functools import partial

import numpy as np
import pandas as pd

from effect_widgets.results.findings import read_findings

assert_close = partial(np.testing.assert_allclose, rtol=1e-7, atol=1e-7)
_MIN_PLAUSIBLE_FRACTION = 0.9
_MAX_REFERENCE_VALUES = 30


def _select_point_indices(result):
    return [0, len(result.grid) // 2, len(result.grid) - 1]


def check_predictions(problem, predictions):
    assert_close(predictions, problem.model.predict(problem.X))


def check_profile(problem, profile):
    rows = np.zeros(len(profile.grid), dtype=int)
    assert_close(profile.values, problem.predict_edited_rows({profile.feature: profile.grid}, rows))


def check_ice(problem, ice):
    for index in _select_point_indices(ice):
        assert_close(ice.values[:, index], problem.predict_edited_rows({ice.feature: ice.grid[index]}))


def check_pdp(problem, pdp, rows=slice(None)):
    for index in _select_point_indices(pdp):
        assert_close(pdp.values[index], problem.predict_edited_rows({pdp.feature: pdp.grid[index]}, rows).mean())


def check_pair_pdp(problem, surface):
    edits = {problem.spec.feature: surface.grid[0][2], problem.spec.second_feature: surface.grid[1][-2]}
    assert_close(surface.values[2, len(surface.grid[1]) - 2], problem.predict_edited_rows(edits).mean())


def check_regions(problem, regions):
    for region in regions:
        check_pdp(problem, region.curve, np.flatnonzero(region.mask))


def check_segment_pdps(problem, pdps):
    category = problem.X[problem.spec.category]
    for pdp in pdps:
        assert category.iloc[pdp.rows].nunique(dropna=False) == 1
        check_pdp(problem, pdp, pdp.rows)


def _find_bin_indices(problem, curve):
    """Return the bin of each row, or NaN for a missing value."""
    return pd.cut(problem.X[curve.feature], curve.edges, labels=False, include_lowest=True)


def _compute_bin_effects(problem, curve):
    bin_indices = _find_bin_indices(problem, curve).dropna().astype(int)
    lower = problem.predict_edited_rows({curve.feature: curve.edges[bin_indices]}, bin_indices.index)
    upper = problem.predict_edited_rows({curve.feature: curve.edges[bin_indices + 1]}, bin_indices.index)
    return np.bincount(bin_indices, upper - lower) / np.bincount(bin_indices)


def check_ale(problem, ale):
    assert_close(np.diff(ale.values), _compute_bin_effects(problem, ale))


def check_local_effects(problem, curve):
    assert_close(curve.values * np.diff(curve.edges), _compute_bin_effects(problem, curve))


def check_bin_means(problem, curve):
    predictions = pd.Series(problem.model.predict(problem.X))
    values = {"m_plot": predictions, "observed": problem.y, "residuals": problem.y - predictions}[curve.method]
    assert_close(curve.values, values.groupby(_find_bin_indices(problem, curve)).mean())


def check_plausibility(problem, plausibility):
    """Check that the rows' own values are plausible. The grid must have been the feature's categories."""
    own_indices = pd.Index(plausibility.grid).get_indexer(problem.X[plausibility.feature])
    rows = np.flatnonzero(own_indices >= 0)
    assert plausibility.values[rows, own_indices[rows]].mean() > _MIN_PLAUSIBLE_FRACTION


def check_verdict(problem, verdict):
    assert verdict.message == problem.generic_explainer.verdict(verdict.feature).message


def check_verdicts(problem, verdicts):
    check_verdict(problem, verdicts[0])


def check_importance(problem, ranking):
    assert_close(ranking.importance.iloc[0], problem.generic_explainer.summary(ranking.index[0]).importance)


def check_interactions(problem, ranking):
    top_pair = ranking.iloc[0]
    expected = problem.generic_explainer.interactions(top_pair.feature, among=[top_pair.other])
    assert_close(top_pair.strength, expected.strength.iloc[0])


def check_disagreement(problem, ranking):
    assert_close(ranking.explained, problem.generic_explainer.disagreement(problem.spec.feature).explained)


def check_monotonicity(problem, table):
    for feature, entry in table[table.largest_break > 0].head(5).iterrows():
        start, stop = problem.predict_edited_rows({feature: [entry.start, entry.stop]}, [entry.row] * 2)
        assert_close(abs(stop - start), entry.largest_break)


def check_findings(problem, frame):
    """Check that every detector ran, and the size of each finding that has a short formula."""
    assert "raised" not in frame.attrs["note"]
    residuals = problem.y - problem.model.predict(problem.X)
    for finding in read_findings(frame):
        if finding.kind == "reversal":
            start, stop = (problem.predict_edited_rows({finding.feature: value}).mean() for value in finding.interval)
            assert_close(finding.size, abs(stop - start))
        elif finding.kind == "misfit" and finding.interval:
            assert_close(finding.size, abs(residuals[problem.X[finding.feature].between(*finding.interval)].mean()))
        elif finding.kind == "extrapolation":
            departure = problem.generic_explainer.verdict(finding.feature).departure
            assert_close(finding.size, abs(departure.pdp - departure.realistic))


def check_comparison(problem, table):
    """Check the distance of the most distant feature among those with few values."""
    feature = next(name for name in table.index if problem.X[name].nunique() <= _MAX_REFERENCE_VALUES)
    fractions = problem.X[feature].value_counts(normalize=True, dropna=False)
    differences = [
        problem.retrained_problem.predict_edited_rows({feature: value}).mean()
        - problem.predict_edited_rows({feature: value}).mean()
        for value in fractions.index
    ]
    assert_close(table.distance[feature], np.sqrt(np.cov(differences, aweights=fractions, ddof=0)))


def check_sensitivity(problem, table):
    for feature, entry in table.dropna().head(5).iterrows():
        expected = problem.predict_edited_rows({feature: [entry.lowest_at, entry.highest_at]}, [0, 0])
        assert_close([entry.lowest, entry.highest], expected)


def check_crossings(problem, table):
    own_side = problem.predict_edited_rows({}, [0])[0] > problem.threshold
    assert len(table)
    for entry in table.itertuples():
        assert_close(entry.prediction, problem.predict_edited_rows({entry.feature: entry.new_value}, [0])[0])
        assert (entry.prediction > problem.threshold) != own_side


def check_contrast(problem, rules):
    assert rules.rule[0].startswith(problem.spec.category)
    assert rules.inside[0] - rules.outside[0] == 1


def check_unit_effect(problem, table):
    feature = problem.spec.feature
    rows = np.flatnonzero(problem.X[feature].notna())
    shifted = problem.predict_edited_rows({feature: problem.X[feature].iloc[rows] + 1}, rows)
    assert_close(table.estimate[0], (shifted - problem.predict_edited_rows({}, rows)).mean())


def check_long_table(problem, table):
    for entry in table[table.method == "pdp"].groupby("feature", sort=False).head(1).head(5).itertuples():
        assert_close(entry.value, problem.predict_edited_rows({entry.feature: entry.x}).mean())


def check_figure(problem, figure):
    """Check that the first panel draws the PDP of its feature."""
    axes = figure.axes[0]
    expected = problem.create_explainer().pdp(axes.get_xlabel()).values
    assert any(np.isclose(line.get_ydata()[:1], expected[0]).any() for line in axes.lines)


def check_report(problem, path):
    assert problem.create_explainer().importance().index[0] in path.read_text(encoding="utf-8")


def check_widget(problem, widget):
    assert widget.error is None
    if widget.view == "effect":
        check_pdp(problem, widget.results["pdp"])
    widget.close()


def check_all_outputs(problem, widget):
    pdps = [results["pdp"] for results in widget.results_by_output.values()]
    edited_table = problem.X.assign(**{widget.feature: pdps[0].grid[0]})
    assert_close([pdp.values[0] for pdp in pdps], problem.classifier.predict_proba(edited_table).mean(axis=0))
    widget.close()
