"""Compares ``estimate_effects`` with marginaleffects: the estimates, their standard errors, and the time.

Run from the repository root: python -m benchmarks.effect_sizes

Each job is for all the features, on a new explainer. It is timed without and with the set-up: making the explainer,
and selecting its engine.
"""

import argparse
import warnings
from functools import partial
from time import perf_counter

import marginaleffects
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from scipy.special import expit

from effect_widgets import Explainer

NUMERIC_FEATURES = [f"x{index}" for index in range(8)]
FEATURES = [*NUMERIC_FEATURES, "treated", "region"]
MAIN_EFFECTS = " + ".join(FEATURES)
MODELS = {
    "OLS": (smf.ols, f"y ~ {MAIN_EFFECTS} + x0:treated + I(x1 ** 2)"),
    "logit": (smf.logit, f"event ~ {MAIN_EFFECTS} + x0:region"),
    "Poisson": (smf.poisson, f"visits ~ {MAIN_EFFECTS}"),
}
RUN_SECONDS = 3
MAX_RUN_COUNT = 3


def make_data(row_count):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(row_count, len(NUMERIC_FEATURES))), columns=NUMERIC_FEATURES)
    data["treated"] = rng.integers(0, 2, row_count)
    data["region"] = pd.Categorical(rng.choice(["east", "north", "south", "west"], row_count))
    scores = data[NUMERIC_FEATURES] @ np.linspace(0.1, 0.4, 8) + 0.3 * data.treated + 0.2 * data.region.cat.codes
    data["y"] = scores + rng.normal(size=row_count)
    data["event"] = (rng.random(row_count) < expit(scores)).astype(int)
    data["visits"] = rng.poisson(np.exp(scores / 2))
    return data


def build_jobs(fit, X):
    """Return the arguments of ``estimate_effects``, and the peer's equivalent call, by the name of the job."""
    quartiles = {name: X[name].quantile([0.25, 0.75]).tolist() for name in NUMERIC_FEATURES}
    pairs = quartiles | {"treated": [0, 1], "region": "reference"}
    # The peer reports a difference, not a derivative, for a feature with two values.
    slopes = dict.fromkeys(NUMERIC_FEATURES, "slope")
    compare_pairs = partial(marginaleffects.avg_comparisons, fit, variables=pairs)
    return {
        "quartiles": ({}, compare_pairs),
        "slopes": ({"features": FEATURES, "change": slopes}, partial(marginaleffects.avg_slopes, fit)),
        "by group": ({"by": "treated"}, partial(compare_pairs, by="treated")),
    }


def measure_best_seconds(run):
    """Return the shortest time of some calls of ``run``, and its result."""
    durations = []
    while len(durations) < MAX_RUN_COUNT and sum(durations) < RUN_SECONDS:
        start_time = perf_counter()
        result = run()
        durations.append(perf_counter() - start_time)
    return min(durations), result


def compute_largest_differences(actual, expected):
    """Return the largest difference of the estimates, in standard errors, and the largest relative one of those."""
    actual = actual[actual["reference_group"].isna()].sort_values(["feature", "estimate"])
    expected = expected.to_pandas().sort_values(["term", "estimate"])
    if actual["feature"].tolist() != expected["term"].tolist():
        raise ValueError(f"The tables have different records: {actual['feature'].tolist()} and {expected['term']}.")
    actual_estimates, actual_errors = actual[["estimate", "std_error"]].to_numpy().T
    expected_estimates, expected_errors = expected[["estimate", "std_error"]].to_numpy().T
    estimate_differences = np.abs(actual_estimates - expected_estimates) / expected_errors
    return estimate_differences.max(), np.abs(actual_errors / expected_errors - 1).max()


def time_explainer(fit, X, arguments):
    """Return the shortest times of the estimates alone and with the set-up, and the table."""
    durations = []
    for _ in range(MAX_RUN_COUNT):
        start_time = perf_counter()
        explainer = Explainer(fit, X)
        _ = explainer.engine
        ready_time = perf_counter()
        effects = explainer.estimate_effects(**arguments)
        durations.append(perf_counter() - np.array([ready_time, start_time]))
    return np.min(durations, axis=0), effects


def compare_model(model_name, data):
    create_model, formula = MODELS[model_name]
    fit = create_model(formula, data).fit(disp=0)
    X = data[FEATURES]
    for job_name, (arguments, run_peer) in build_jobs(fit, X).items():
        (seconds, total_seconds), actual = time_explainer(fit, X, arguments)
        peer_seconds, expected = measure_best_seconds(run_peer)
        estimate_difference, error_difference = compute_largest_differences(actual, expected)
        print(
            f"{len(X):>7,} rows  {model_name:8}{job_name:10}peer {peer_seconds:7.3f} s{peer_seconds / seconds:6.1f}x, "
            f"with set-up {peer_seconds / total_seconds:4.1f}x   "
            f"estimates {estimate_difference:.0e}, errors {error_difference:.0e}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 200_000])
    warnings.simplefilter("ignore")
    for row_count in parser.parse_args().rows:
        data = make_data(row_count)
        for model_name in MODELS:
            compare_model(model_name, data)


if __name__ == "__main__":
    main()
