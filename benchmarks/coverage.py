"""Simulates how often the 95% intervals of ``estimate_effects`` from refits contain the learner's expected effect.

The expected effect is the mean estimate over new tables, computed with plain ``predict``. The target is 90 to 99%.
``width`` is the root mean square standard error, divided by the standard deviation over those tables; 1 is right.

Run from the repository root: python -m benchmarks.coverage [--replicates 100] [--learners linear forest] [--jobs 2]
"""

import argparse
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from lightgbm import LGBMRegressor
from scipy.signal import lfilter
from sklearn.ensemble import RandomForestRegressor, StackingRegressor
from sklearn.linear_model import LassoCV, LinearRegression, LogisticRegression, Ridge
from sklearn.tree import DecisionTreeRegressor
from tqdm import tqdm

from effect_widgets import Explainer, progress

ROW_COUNT = 300
COEFFICIENTS = np.array([1, -0.8, 0.6, 0.5, -0.4, 0.3])
FEATURES = [f"x{index}" for index in range(len(COEFFICIENTS))]
CHANGE = (-0.7, 0.7)
CLUSTER_SIZE = 10
CLUSTER_CORRELATION = 0.5
AUTOCORRELATION = 0.7
REFERENCES_PER_REPLICATE = 3
STRUCTURES = ("independent", "clustered", "time-ordered")
LEARNERS = {
    "linear": lambda seed: LinearRegression(),
    "logistic": lambda seed: LogisticRegression(),
    "lasso": lambda seed: LassoCV(alphas=np.geomspace(0.5, 0.002, 8), cv=3),
    "forest": lambda seed: RandomForestRegressor(10, min_samples_leaf=4, max_features=0.5, random_state=seed),
    "boosted": lambda seed: LGBMRegressor(n_estimators=25, learning_rate=0.25, num_leaves=5, verbose=-1, n_jobs=1),
    "stacked": lambda seed: StackingRegressor(
        [("ridge", Ridge()), ("tree", DecisionTreeRegressor(max_depth=6, random_state=seed))], Ridge(), cv=3
    ),
}


class Scenario(NamedTuple):
    """A learner, the dependence between the rows, and whether they have weights."""

    learner: str
    structure: str
    is_weighted: bool


def draw_columns(structure, column_count, rng):
    """Return standard normal columns whose rows have the dependence ``structure``."""
    if structure == "time-ordered":
        innovations = rng.normal(size=(2 * ROW_COUNT, column_count)) * np.sqrt(1 - AUTOCORRELATION**2)
        return lfilter([1], [1, -AUTOCORRELATION], innovations, axis=0)[ROW_COUNT:]
    values = rng.normal(size=(ROW_COUNT, column_count))
    if structure == "independent":
        return values
    cluster_values = rng.normal(size=(ROW_COUNT // CLUSTER_SIZE, column_count)).repeat(CLUSTER_SIZE, axis=0)
    return np.sqrt(CLUSTER_CORRELATION) * cluster_values + np.sqrt(1 - CLUSTER_CORRELATION) * values


def fit_on_new_table(scenario, seed):
    """Return a fitted model, with its X, y and weights."""
    rng = np.random.default_rng(seed)
    columns = draw_columns(scenario.structure, len(FEATURES) + 1, rng)
    X = pd.DataFrame(columns[:, :-1], columns=FEATURES)
    if scenario.structure == "time-ordered":
        X.index = pd.date_range("2020-01-01", periods=ROW_COUNT)
    y = columns[:, :-1] @ COEFFICIENTS + 0.5 * np.sin(2 * columns[:, 0]) + 1.5 * columns[:, -1]
    if scenario.learner == "logistic":
        y = (y > 0).astype(int)
    weights = rng.gamma(2, 0.5, ROW_COUNT) if scenario.is_weighted else None
    return LEARNERS[scenario.learner](seed).fit(X, y, sample_weight=weights), X, y, weights


def compute_reference_effects(scenario, seed):
    """Return the effect of each feature for a model of a new table, without this package."""
    model, X, _, weights = fit_on_new_table(scenario, seed)
    edited = pd.concat([X.assign(**{feature: value}) for feature in FEATURES for value in CHANGE])
    if scenario.learner == "logistic":
        predictions = model.predict_proba(edited)[:, 1]
    else:
        predictions = model.predict(edited)
    means = np.average(predictions.reshape(len(FEATURES), 2, ROW_COUNT), axis=2, weights=weights)
    return means[:, 1] - means[:, 0]


def estimate_replicate_effects(scenario, seed):
    model, X, y, weights = fit_on_new_table(scenario, seed)
    groups = None  # Blocks of time are the default for a DatetimeIndex.
    if scenario.structure == "clustered":
        groups = np.arange(ROW_COUNT) // CLUSTER_SIZE
    explainer = Explainer(model, X, y, sample_weight=weights, groups=groups, random_state=seed, engine="generic")
    with progress.use_monitor(progress.ProgressMonitor(lambda *_: None)):  # There is one bar for all the scenarios.
        return explainer.estimate_effects(FEATURES, change=CHANGE)


def simulate_scenario(scenario, replicate_count):
    """Return the coverage and the relative width over ``replicate_count`` tables and all features."""
    reference_seeds = range(replicate_count, replicate_count * (1 + REFERENCES_PER_REPLICATE))
    tables = [estimate_replicate_effects(scenario, seed) for seed in range(replicate_count)]
    effects = np.array([compute_reference_effects(scenario, seed) for seed in reference_seeds])
    expected = effects.mean(axis=0)
    coverage = np.mean([(table["lower"] <= expected) & (expected <= table["upper"]) for table in tables])
    variance_ratio = np.mean([table["std_error"] ** 2 for table in tables]) / effects.var(axis=0, ddof=1).mean()
    return {**scenario._asdict(), "coverage": coverage, "width": np.sqrt(variance_ratio)}


def format_results(results):
    """Return a table of coverage and width, with a row for each learner and weighting, and then their ranges."""
    table = results.assign(
        weights=results["is_weighted"].map({False: "no", True: "yes"}),
        text=results["coverage"].map("{:.1%}, ".format) + results["width"].map("{:.2f}".format),
    ).pivot_table("text", ["learner", "weights"], "structure", "first", sort=False)
    coverage = results["coverage"]
    width = results["width"]
    return (
        f"{table.rename_axis(columns=None).to_string()}\n\n"
        f"Coverage: {coverage.min():.1%} to {coverage.max():.1%}, mean {coverage.mean():.1%}. "
        f"Width: {width.min():.2f} to {width.max():.2f}, mean {width.mean():.2f}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--replicates", type=int, default=100, help="tables for each scenario")
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--jobs", type=int, default=1, help="processes that simulate scenarios")
    arguments = parser.parse_args()
    scenarios = [Scenario(*values) for values in product(arguments.learners, STRUCTURES, (False, True))]
    records = Parallel(arguments.jobs, return_as="generator", batch_size=1)(
        delayed(simulate_scenario)(scenario, arguments.replicates) for scenario in scenarios
    )
    print(format_results(pd.DataFrame(list(tqdm(records, total=len(scenarios), unit="scenario", disable=None)))))


if __name__ == "__main__":
    main()
