"""The weights, exposure and groups of a fit, for its training rows in any arrangement and for other rows."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal

from effect_widgets import Explainer
from effect_widgets.data.tables.adapters import create_table_adapter
from effect_widgets.models.adapters import create_adapter
from tests.models.survey_data import DATA, EXOG, OTHER_X, ROW_COUNT, X, compute_mean_outcome
from tests.support.references import compute_ice_by_column

BINOMIAL = sm.families.Binomial()
WEIGHTED_FIT = smf.glm("yes ~ a + b", DATA, family=BINOMIAL, freq_weights=DATA.trials).fit()
TRIALS_FIT = smf.glm("successes + failures ~ a + b", DATA, family=sm.families.Binomial()).fit()
SHUFFLED = DATA.sample(frac=1, random_state=0)


def find_declarations(fit, table, y=None):
    if y is not None:
        y = pd.DataFrame(y).reset_index(drop=True)
    return create_adapter(fit).find_row_declarations(create_table_adapter(table), y)


def assert_same_partition(actual_codes, expected_labels):
    assert_array_equal(pd.factorize(actual_codes)[0], pd.factorize(np.asarray(expected_labels))[0])


def test_frequency_weights_equal_repeated_rows():
    repeated = DATA.loc[DATA.index.repeat(DATA.trials)]
    explainer = Explainer(WEIGHTED_FIT, X, DATA.yes)
    expected_pdp = compute_ice_by_column(WEIGHTED_FIT.predict, repeated[["a", "b"]], "a", [-1, 1]).mean(axis=0)
    assert_allclose(explainer.pdp("a", grid=[-1, 1]).values, expected_pdp)
    assert compute_mean_outcome(explainer) == pytest.approx(repeated.yes.mean())


@pytest.mark.parametrize(
    "y", [DATA[["successes", "failures"]], DATA[["successes", "trials"]], DATA.successes, DATA.successes / DATA.trials]
)
def test_binomial_averages_are_per_trial(y):
    explainer = Explainer(TRIALS_FIT, X, y)
    pdp = explainer.pdp("a", grid=[-1, 1])
    ice = compute_ice_by_column(TRIALS_FIT.predict, X, "a", [-1, 1])
    assert_allclose(pdp.values, np.average(ice, axis=0, weights=DATA.trials))
    assert pdp.output_label == "probability of successes"
    assert compute_mean_outcome(explainer) == pytest.approx(DATA.successes.sum() / DATA.trials.sum())


@pytest.mark.parametrize(
    "rows",
    [SHUFFLED, SHUFFLED.reset_index(drop=True), SHUFFLED[:40], SHUFFLED[:40].reset_index(drop=True)],
    ids=["reordered", "reordered and reindexed", "subset", "reindexed subset"],
)
def test_weights_follow_rearranged_rows(rows):
    array_fit = sm.GLM(DATA.yes.to_numpy(), EXOG.to_numpy(), family=BINOMIAL, freq_weights=DATA.trials).fit()
    frame_fit = sm.GLM(DATA.yes, EXOG, family=BINOMIAL, freq_weights=DATA.trials).fit()
    table = rows[["a", "b"]]
    cases = [
        (WEIGHTED_FIT, table),
        (WEIGHTED_FIT, pl.DataFrame(table.to_dict("list"))),
        (array_fit, table.to_numpy()),
        (array_fit, sm.add_constant(table)),
        (frame_fit, table[["b", "a"]]),
        (frame_fit, table.to_numpy()),
    ]
    for fit, case_table in cases:
        declarations = find_declarations(fit, case_table, rows.yes)
        assert_array_equal(declarations.sample_weight, rows.trials)
        assert declarations.weights_are_counts
        assert not declarations.weights_are_trials


def test_outcome_distinguishes_equal_rows_of_aggregated_table():
    cells = pd.DataFrame({"a": [0, 0, 1, 1], "yes": [0, 1, 0, 1], "row_count": [90, 10, 30, 70]})
    fit = smf.glm("yes ~ a", cells, family=BINOMIAL, freq_weights=cells.row_count).fit()
    swapped = cells.iloc[[1, 0, 3, 2]].reset_index(drop=True)
    assert_array_equal(find_declarations(fit, swapped[["a"]], swapped.yes).sample_weight, swapped.row_count)
    # Each individual equals a training row, but counts once.
    individuals = cells.loc[cells.index.repeat(cells.row_count)]
    assert find_declarations(fit, individuals[["a"]].reset_index(drop=True), individuals.yes).sample_weight is None
    assert find_declarations(fit, individuals[["a"]], individuals.yes).sample_weight is None


def test_trials_may_reference_their_table():
    fit = smf.glm("DATA['successes'] + DATA['failures'] ~ a", DATA, family=sm.families.Binomial()).fit()
    explainer = Explainer(fit, X, DATA.successes)
    assert compute_mean_outcome(explainer) == pytest.approx(DATA.successes.sum() / DATA.trials.sum())


def test_same_cells_with_other_counts_use_their_own_trials():
    counts = DATA[["failures", "successes"]].to_numpy() + 1
    explainer = Explainer(TRIALS_FIT, X, counts)
    assert compute_mean_outcome(explainer) == pytest.approx(counts[:, 0].sum() / counts.sum())


def test_rows_dropped_for_missing_values_have_zero_weight():
    data = DATA.assign(yes=DATA.yes.mask(DATA.index % 10 == 3))
    expected = data.trials.where(data.yes.notna(), 0)
    formula_fit = smf.glm("yes ~ a + b", data, family=BINOMIAL, freq_weights=data.trials).fit()
    frame_fit = sm.GLM(data.yes, EXOG, family=BINOMIAL, freq_weights=data.trials, missing="drop").fit()
    for fit in (formula_fit, frame_fit):
        assert_array_equal(find_declarations(fit, X).sample_weight, expected)
        assert_array_equal(find_declarations(fit, X[::-1], data.yes[::-1]).sample_weight, expected[::-1])


def test_weights_ignore_formula_data_that_was_sorted_in_place():
    data = DATA.copy()
    fit = smf.glm("yes ~ a + b", data, family=BINOMIAL, freq_weights=DATA.trials).fit()
    data[list(data)] = data.sort_values("a", ignore_index=True)
    assert_array_equal(find_declarations(fit, data[["a", "b"]], data.yes).sample_weight, data.trials)


def test_other_rows_use_column_that_held_weights():
    assert_array_equal(find_declarations(WEIGHTED_FIT, OTHER_X.join(DATA.trials + 1)).sample_weight, DATA.trials + 1)
    fit = smf.glm("successes + I(trials - successes) ~ a", DATA, family=sm.families.Binomial()).fit()
    explainer = Explainer(fit, OTHER_X.join(DATA.trials), DATA.successes.to_numpy())
    assert compute_mean_outcome(explainer) == pytest.approx(DATA.successes.sum() / DATA.trials.sum())


def test_unknown_weights_give_warning_until_passed():
    assert "fitted with freq_weights" in Explainer(WEIGHTED_FIT, OTHER_X, DATA.yes).pdp("a").notes[0]
    assert Explainer(WEIGHTED_FIT, OTHER_X, DATA.yes, sample_weight=DATA.trials).pdp("a").notes == ()


def test_successes_without_trials_raise_with_working_hint():
    with pytest.raises(ValueError, match="array of two columns: the successes and the failures"):
        Explainer(TRIALS_FIT, OTHER_X, DATA.successes).observed("a")
    explainer = Explainer(TRIALS_FIT, OTHER_X, DATA[["successes", "failures"]].to_numpy())
    assert compute_mean_outcome(explainer) == pytest.approx(DATA.successes.sum() / DATA.trials.sum())


def test_variance_weights_apply_only_as_trials_or_exposure():
    proportions = DATA.successes / DATA.trials
    binomial = find_declarations(sm.GLM(proportions, EXOG, family=BINOMIAL, var_weights=DATA.trials).fit(), X)
    assert_array_equal(binomial.sample_weight, DATA.trials)
    assert binomial.weights_are_trials
    rates = find_declarations(sm.GLM(proportions, EXOG, family=sm.families.Poisson(), var_weights=DATA.trials).fit(), X)
    assert_array_equal(rates.sample_weight, DATA.trials)
    assert not rates.weights_are_counts
    for model in (sm.WLS(DATA.y, EXOG, weights=DATA.trials), sm.GLM(DATA.y, EXOG, var_weights=DATA.trials)):
        assert find_declarations(model.fit(), X).sample_weight is None


@pytest.mark.filterwarnings("ignore")
def test_groups_come_from_model_or_covariance():
    ols = sm.OLS(DATA.y, EXOG)
    fits = [
        ols.fit(cov_type="cluster", cov_kwds={"groups": DATA.person}),
        ols.fit(cov_type="cluster", cov_kwds={"groups": np.column_stack([DATA.person, DATA.index // 2])}),
        ols.fit(cov_type="hac-panel", cov_kwds={"time": DATA.year, "maxlags": 1}),
        sm.GEE(DATA.y, EXOG, DATA.person).fit(),
        sm.MixedLM(DATA.y, EXOG, DATA.person.astype(str)).fit(),
    ]
    for fit in fits:
        assert_same_partition(find_declarations(fit, SHUFFLED[["a", "b"]]).group_codes, SHUFFLED.person)
        assert find_declarations(fit, OTHER_X).group_codes is None
    assert find_declarations(ols.fit(cov_type="HC3"), X).group_codes is None


def test_time_series_fit_declares_row_order():
    hac_fit = sm.OLS(DATA.y, EXOG).fit(cov_type="HAC", cov_kwds={"maxlags": 2})
    for fit in (hac_fit, sm.GLSAR(DATA.y, EXOG, rho=1).iterative_fit(2)):
        assert find_declarations(fit, X).is_time_series
        assert find_declarations(fit, X).time_order is None
        assert_array_equal(find_declarations(fit, X[::-1]).time_order, np.arange(ROW_COUNT)[::-1])
