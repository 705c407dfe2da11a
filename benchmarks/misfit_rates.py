"""Simulates how often the misfit check reports a correct model, and how often it finds a planted error.

Run from the repository root: python -m benchmarks.misfit_rates [--outcomes NAME ...] [--rows N ...] [--repeats N]
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit

from effect_widgets import Explainer
from effect_widgets.effects.diagnostics.detector import DetectorInput
from effect_widgets.effects.diagnostics.misfit import detect_misfits

GROUP_SIZE = 10
PLANTED_FRACTION = 0.2
PLANTED_STANDARD_ERRORS = 8


def create_table(rng, row_count):
    """Return correlated, skewed, categorical and incomplete features, and one that is constant in each group."""
    X = pd.DataFrame(rng.normal(size=(row_count, 4)), columns=["a", "b", "c", "d"])
    return X.assign(
        b=0.8 * X.a + 0.6 * X.b,
        c=np.exp(X.c),
        d=X.d.mask(rng.random(row_count) < 0.1),
        level=pd.Categorical(rng.zipf(1.5, row_count).clip(max=30)),
        site=rng.normal(size=row_count // GROUP_SIZE).repeat(GROUP_SIZE),
    )


def simulate_additive(draw_noise):
    def simulate(rng, X, shift):
        return (lambda X: X.a), X.a + shift + draw_noise(rng, X), {}

    return simulate


def simulate_binary(intercept):
    def simulate(rng, X, shift):
        return (lambda X: expit(intercept + X.a)), rng.random(len(X)) < expit(intercept + X.a) + shift, {}

    return simulate


def simulate_counts(rng, X, shift):
    exposure = rng.uniform(0.05, 1, len(X))
    counts = rng.poisson(exposure * (np.exp(X.a / 2 - 1) + shift))
    return (lambda X: np.exp(X.a / 2 - 1)), counts, {"exposure": exposure}


def simulate_claims(rng, X, shift):
    counts = rng.poisson(np.exp(X.a / 2 - 3) + shift)
    return (lambda X: np.exp(X.a / 2 - 3)), counts * rng.lognormal(-0.5, 1, len(X)), {}


def simulate_weights(rng, X, shift):
    return (lambda X: X.a), X.a + shift + rng.normal(size=len(X)), {"sample_weight": rng.lognormal(0, 1, len(X))}


def simulate_groups(rng, X, shift):
    groups = np.arange(len(X)) // GROUP_SIZE
    noise = rng.normal(size=groups.max() + 1)[groups] + rng.normal(size=len(X))
    return (lambda X: X.a), X.a + shift + noise, {"groups": groups}


SCENARIOS = {
    "normal": simulate_additive(lambda rng, X: rng.normal(size=len(X))),
    "t with 2.5 degrees of freedom": simulate_additive(lambda rng, X: rng.standard_t(2.5, len(X))),
    "lognormal": simulate_additive(lambda rng, X: rng.lognormal(0, 1, len(X)) - np.exp(0.5)),
    "heteroscedastic": simulate_additive(lambda rng, X: X.c * rng.normal(size=len(X))),
    "heteroscedastic and skewed": simulate_additive(lambda rng, X: X.c * (rng.exponential(size=len(X)) - 1)),
    "binary": simulate_binary(-1),
    "binary, 3% events": simulate_binary(-4),
    "counts with exposure": simulate_counts,
    "claim amounts": simulate_claims,
    "weights": simulate_weights,
    "groups": simulate_groups,
}


def find_misfit_features(scenario, seed, row_count, size):
    """Return the features with a misfit, if y is shifted by ``size`` where ``d`` is in its top fifth."""
    rng = np.random.default_rng(seed)
    X = create_table(rng, row_count)
    is_shifted = X.d.rank(pct=True) > 1 - PLANTED_FRACTION
    model, y, options = scenario(rng, X, size * is_shifted)
    scope = Explainer(model, X, y, derived=False, one_hot=False, engine="generic", **options).scope
    detector_input = DetectorInput(scope.create_context(), scope.handle.get_plausibility_model)
    return [finding.feature for finding in detect_misfits(detector_input, scope.table.features, [])]


def compute_planted_size(scenario, row_count):
    """Return ``PLANTED_STANDARD_ERRORS`` times the standard error of an unweighted mean residual in the range."""
    rng = np.random.default_rng(0)
    X = create_table(rng, 100_000)
    model, y, options = scenario(rng, X, 0)
    residuals = y / options.get("exposure", 1) - model(X)
    return PLANTED_STANDARD_ERRORS * residuals.std() / np.sqrt(PLANTED_FRACTION * row_count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--outcomes", nargs="*", default=list(SCENARIOS), choices=list(SCENARIOS))
    parser.add_argument("--rows", nargs="*", type=int, default=[200, 2_000])
    parser.add_argument("--repeats", type=int, default=200)
    arguments = parser.parse_args()
    seeds = range(arguments.repeats)
    print("| y | Rows | False alarms | Found | Other features blamed |\n|---|--:|--:|--:|--:|")
    for row_count in arguments.rows:
        for name in arguments.outcomes:
            scenario = SCENARIOS[name]
            false_alarm_count = sum(bool(find_misfit_features(scenario, seed, row_count, 0)) for seed in seeds)
            size = compute_planted_size(scenario, row_count)
            results = [find_misfit_features(scenario, seed, row_count, size) for seed in seeds]
            found_count = sum("d" in features for features in results)
            blamed_count = sum(bool(set(features) - {"d"}) for features in results)
            print(f"| {name} | {row_count:,} | {false_alarm_count} | {found_count} | {blamed_count} |", flush=True)


if __name__ == "__main__":
    main()
