"""Times effect_widgets and peer libraries in one run, on the same rows and grids, and checks that the values agree.

Run from the repository root: python -m benchmarks.compare [suite ...] [--tables NAME ...]
"""

import argparse
import logging
import statistics
import warnings
from collections import defaultdict
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np

from benchmarks import peer_libraries, workloads
from benchmarks.workloads import DATASETS, fit_model, load_dataset, make_even_grid
from effect_widgets import Explainer
from effect_widgets.prediction.engines.trees import warmup

TREE_MODEL_NAMES = ["forest", "GradientBoosting", "HistGradientBoosting", "XGBoost", "LightGBM", "CatBoost"]
WOODELF_MODEL_NAMES = ["XGBoost", "LightGBM"]
# Relative to the largest value. XGBoost sums in float32; the tests hold the other models to 1e-9 or better.
TOLERANCE = 2e-5
WOODELF_TOLERANCE = 1e-4
MAX_RUN_COUNT = 5
TIME_BUDGET_SECONDS = 1
BUSY_WAIT_SECONDS = 0.03
# For fewer values, PyALE's quantile bins collapse.
MIN_DISTINCT_VALUES = 10


class Comparison(NamedTuple):
    """The times of effect_widgets and of the fastest peer library on one case."""

    seconds: float
    seconds_with_tie_search: float
    """The same time if the call is a table's first result, which also searches for ties between the columns."""
    setup_seconds: float
    peer_seconds: float
    peer_name: str


def time_best_run(function, setup=None):
    """Return the minimum seconds of up to ``MAX_RUN_COUNT`` calls of ``function``, and its last result.

    No call starts once the total reaches ``TIME_BUDGET_SECONDS``. If given, ``setup`` runs untimed before each call,
    and its result is the argument of ``function``.
    """
    durations = []
    while len(durations) < MAX_RUN_COUNT and sum(durations) < TIME_BUDGET_SECONDS:
        arguments = () if setup is None else (setup(),)
        # OpenMP threads spin briefly after a call, and would compete with the next call for a core. This is a busy
        # wait, because a sleep would add the core's wake-up latency to the measurement.
        deadline = perf_counter() + BUSY_WAIT_SECONDS
        while perf_counter() < deadline:
            pass
        start_time = perf_counter()
        result = function(*arguments)
        durations.append(perf_counter() - start_time)
    return min(durations), result


def create_explainer(model, X, **options):
    """Return a new explainer for the last output, with its engine selected and its prediction cache empty."""
    explainer = Explainer(model, X, **options)
    _ = explainer.engine
    return explainer.for_output(explainer.outputs[-1])


def create_explainer_with_ties(model, X, **options):
    """Return ``create_explainer``'s result, after the search for ties that its results would otherwise start."""
    explainer = create_explainer(model, X, **options)
    table = explainer.scope.table
    for feature in table.features:
        table.get_exact_dependency_warning(feature)
    return explainer


def compare_with_peers(model, X, features, compute, build_peer_runners, **options):
    """Time ``compute(feature, explainer)`` and each of ``build_peer_runners(feature)``, summed over ``features``."""
    setup = partial(create_explainer_with_ties, model, X, **options)
    setup_without_ties = partial(create_explainer, model, X, **options)
    total_seconds = 0.0
    seconds_with_tie_search = 0.0
    seconds_by_peer = defaultdict(float)
    for feature in features:
        seconds, actual = time_best_run(partial(compute, feature), setup)
        total_seconds += seconds
        seconds_with_tie_search += time_best_run(partial(compute, feature), setup_without_ties)[0]
        for peer_name, runner in build_peer_runners(feature).items():
            seconds, expected = time_best_run(runner)
            seconds_by_peer[peer_name] += seconds
            if expected is not None and not peer_libraries.is_within_tolerance(actual, expected, TOLERANCE):
                raise AssertionError(f"The values for {feature} differ from {peer_name}'s by more than {TOLERANCE}.")
    fastest_peer = min(seconds_by_peer, key=seconds_by_peer.get)
    setup_seconds = time_best_run(setup)[0]
    return Comparison(
        total_seconds, seconds_with_tie_search, setup_seconds, seconds_by_peer[fastest_peer], fastest_peer
    )


def compare_ice(dataset_name, model, encode_categories=True, **options):
    X, _ = load_dataset(dataset_name, encode_categories)
    features = DATASETS[dataset_name].timed_features
    grids = {feature: make_even_grid(X, feature) for feature in features}

    def compute_pdp(feature, explainer):
        # The PDP is slower than ICE: it computes the whole ICE matrix, and then its mean and band.
        return explainer.pdp(feature, grid=grids[feature]).values

    def build_peer_runners(feature):
        return peer_libraries.build_ice_runners(model, X, feature, grids[feature])

    return compare_with_peers(model, X, features, compute_pdp, build_peer_runners, **options)


def compare_ale(dataset_name, model, **options):
    X, _ = load_dataset(dataset_name)
    features = DATASETS[dataset_name].timed_features
    bin_edges = {feature: peer_libraries.compute_pyale_ale(model, X, feature).index.to_numpy() for feature in features}

    def compute_ale(feature, explainer):
        values = explainer.ale(feature, bins=bin_edges[feature]).values
        return values - values[0]

    build_peer_runners = partial(peer_libraries.build_ale_runners, model, X)
    return compare_with_peers(model, X, features, compute_ale, build_peer_runners, **options)


def compare_overview(model, X, feature):
    def compute_overview(_, explainer):
        for ranked_feature in explainer.importance().index:
            explainer.regions(ranked_feature)

    runners = {"PDPilot": partial(peer_libraries.compute_pdpilot_overview, model, X)}
    return compare_with_peers(model, X, [feature], compute_overview, lambda _: runners)


def compare_regions(model, X, feature):
    def find_regions(feature, explainer):
        return explainer.regions(feature)

    runners = {"effector": partial(peer_libraries.find_effector_regions, model, X, feature)}
    return compare_with_peers(model, X, [feature], find_regions, lambda _: runners)


def compare_pair_pdp(model, X, pair):
    grids = [make_even_grid(X, feature, 20) for feature in pair]

    def compute_pdp(pair, explainer):
        return explainer.pdp(pair, grid=grids).values

    runners = {"scikit-learn": partial(peer_libraries.compute_sklearn_pair_pdp, model, X, pair, grids)}
    return compare_with_peers(model, X, [pair], compute_pdp, lambda _: runners)


def compute_all_pdps(model, X, grids):
    explainer = create_explainer(model, X)
    return {feature: explainer.pdp(feature, grid=grids[feature].to_numpy()).values for feature in X}


def compare_all_features(dataset_name, model, method):
    """Compare ``method``, "ICE" or "ALE", for all the continuous features, on one explainer that calls the model."""
    X, _ = load_dataset(dataset_name)
    features = [feature for feature in X if X[feature].nunique() > MIN_DISTINCT_VALUES]
    if method == "ICE":
        grids = {feature: make_even_grid(X, feature) for feature in features}
        runners = [peer_libraries.build_ice_runners(model, X, feature, grids[feature]) for feature in features]
    else:
        grids = {feature: peer_libraries.compute_pyale_ale(model, X, feature).index.to_numpy() for feature in features}
        runners = [peer_libraries.build_ale_runners(model, X, feature) for feature in features]

    def compute_curve(explainer, feature):
        if method == "ICE":
            return explainer.pdp(feature, grid=grids[feature]).values
        values = explainer.ale(feature, bins=grids[feature]).values
        return values - values[0]

    def compute_curves(_, explainer):
        return np.concatenate([compute_curve(explainer, feature) for feature in features])

    def run_peer(peer_name):
        curves = [feature_runners[peer_name]() for feature_runners in runners]
        return None if curves[0] is None else np.concatenate(curves)

    peer_runners = {peer_name: partial(run_peer, peer_name) for peer_name in runners[0]}
    return compare_with_peers(model, X, ["all"], compute_curves, lambda _: peer_runners, engine="generic")


def iter_tree_cases(dataset_names):
    for dataset_name in dataset_names:
        model_names = ["XGBoost"] if dataset_name == "flights" else TREE_MODEL_NAMES
        for model_name in model_names:
            yield dataset_name, model_name


# Each suite takes the requested dataset names, and yields a dataset name, a label and a Comparison for each case.


def run_ice_suite(dataset_names):
    for dataset_name, model_name in iter_tree_cases(dataset_names):
        yield dataset_name, model_name, compare_ice(dataset_name, fit_model(dataset_name, model_name))


def run_pipeline_suite(dataset_names):
    for dataset_name in dataset_names:
        model_names = ["ridge", "XGBoost"]
        if dataset_name != "flights":
            model_names += ["forest", "HistGradientBoosting"]
        for model_name in model_names:
            pipeline = fit_model(dataset_name, model_name, use_pipeline=True)
            yield dataset_name, model_name, compare_ice(dataset_name, pipeline, encode_categories=False)


def run_ames_suite(model_factories, _dataset_names):
    """Compare ICE on the ames dataset, whichever datasets were requested."""
    X, y = load_dataset("ames")
    for model_name, fit in model_factories.items():
        yield "ames", model_name, compare_ice("ames", fit(X, np.log(y)))


def run_all_features_suite(dataset_names):
    for dataset_name in dataset_names:
        for model_name in WOODELF_MODEL_NAMES:
            X, _ = load_dataset(dataset_name)
            model = fit_model(dataset_name, model_name)
            peer_seconds, (expected, grids) = time_best_run(partial(peer_libraries.compute_woodelf_pdps, model, X))
            seconds, actual = time_best_run(partial(compute_all_pdps, model, X, grids))
            # woodelf omits the features that no tree uses.
            match_count = sum(
                peer_libraries.is_within_tolerance(actual[feature], expected[feature], WOODELF_TOLERANCE)
                for feature in expected
            )
            label = f"{model_name} ({match_count} of {len(expected)} agree)"
            yield dataset_name, label, Comparison(seconds, seconds, 0.0, peer_seconds, "woodelf")


def run_ale_suite(dataset_names):
    for dataset_name, model_name in iter_tree_cases(dataset_names):
        yield dataset_name, model_name, compare_ale(dataset_name, fit_model(dataset_name, model_name))


def run_black_box_suite(method, dataset_names):
    for dataset_name in dataset_names:
        if dataset_name == "flights":
            continue
        models = {"MLP": fit_model(dataset_name, "MLP"), "function": workloads.FunctionModel()}
        if dataset_name == "concrete":
            models["SVR"] = fit_model(dataset_name, "SVR")
        for model_name, model in models.items():
            yield dataset_name, model_name, compare_all_features(dataset_name, model, method)


def run_exploration_suite(dataset_names):
    model_names_by_dataset = {"concrete": ["forest", "HistGradientBoosting", "XGBoost"], "lending_club": ["XGBoost"]}
    for dataset_name in dataset_names:
        for model_name in model_names_by_dataset.get(dataset_name, []):
            X, _ = load_dataset(dataset_name)
            model = fit_model(dataset_name, model_name)
            features = DATASETS[dataset_name].timed_features
            if dataset_name == "concrete":  # PDPilot takes minutes on a larger table.
                yield dataset_name, f"{model_name}, overview with regions", compare_overview(model, X, features[0])
            yield dataset_name, f"{model_name}, regions", compare_regions(model, X, features[0])
            yield dataset_name, f"{model_name}, pair, 20 × 20", compare_pair_pdp(model, X, tuple(features[:2]))


# The title and the function of each suite, by its name on the command line.
SUITES = {
    "ice": ("ICE and PDP, 50 points, tree ensembles", run_ice_suite),
    "pipelines": ("ICE and PDP, 50 points, through a ColumnTransformer", run_pipeline_suite),
    "composed": (
        "ICE and PDP, 50 points: wrappers of trees, kernel machines, PCA and polynomials",
        partial(run_ames_suite, workloads.COMPOSITE_MODEL_FACTORIES),
    ),
    "mixed": (
        "ICE and PDP, 50 points: trees after a step that mixes columns, a small network, and formulas",
        partial(run_ames_suite, workloads.COLUMN_MIXING_MODEL_FACTORIES),
    ),
    "all_features": (
        "PDP of all features. woodelf reads the model as part of its call, so our set-up is in our time too",
        run_all_features_suite,
    ),
    "ale": ("ALE, 20 bins, tree ensembles", run_ale_suite),
    "black_box_ice": ("ICE of all features, for models that are called", partial(run_black_box_suite, "ICE")),
    "black_box_ale": ("ALE of all features, for models that are called", partial(run_black_box_suite, "ALE")),
    "exploration": ("The overview, regions and pairs", run_exploration_suite),
}


def print_suite_table(title, cases):
    print(f"\n{title}\n")
    print("| Table | Model | Ours, ms | Set-up, ms | Fastest peer, ms | Ratio | With the search for ties |")
    print("|---|---|--:|--:|--:|--:|--:|")
    speedups = []
    speedups_with_tie_search = []
    for dataset_name, label, comparison in cases:
        speedup = comparison.peer_seconds / comparison.seconds
        speedups.append(speedup)
        speedups_with_tie_search.append(comparison.peer_seconds / comparison.seconds_with_tie_search)
        print(
            f"| {dataset_name} | {label} | {comparison.seconds * 1e3:,.1f} | {comparison.setup_seconds * 1e3:,.0f} | "
            f"{comparison.peer_seconds * 1e3:,.0f} ({comparison.peer_name}) | {speedup:.2f} | "
            f"{speedups_with_tie_search[-1]:.2f} |",
            flush=True,
        )
    if speedups:
        print(f"\nGeometric mean {statistics.geometric_mean(speedups):.2f}, lowest {min(speedups):.2f}.")
        print(f"With the search for ties, {statistics.geometric_mean(speedups_with_tie_search):.2f}.")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=list(SUITES), help=", ".join(SUITES))
    default_dataset_names = [name for name in DATASETS if name != "ames"]
    parser.add_argument("--tables", nargs="*", default=default_dataset_names, choices=list(DATASETS))
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    start_time = perf_counter()
    warmup.load_kernel()
    print(f"Compiling or loading the kernel took {perf_counter() - start_time:.1f} s.")
    for suite_name in arguments.suites:
        title, run_suite = SUITES[suite_name]
        print_suite_table(title, run_suite(arguments.tables))


if __name__ == "__main__":
    main()
