"""Times whole jobs in a new process, including setup and the loading or compilation of the numba kernel.

Run from the repository root: python -m benchmarks.new_process

The subprocesses run this module too. Imports are local to the functions, so that each loads only what its task needs.
"""

import os
import pickle
import resource
import statistics
import subprocess
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

import numpy as np
import pandas as pd

RUN_COUNT = 3
GRID_SIZE = 50
AMES_FEATURE_COUNT = 33
INPUT_FILE_NAME = "input.pickle"
OUTPUT_FILE_NAME = "output.pickle"


def make_even_grid(X, feature):
    return np.linspace(X[feature].min(), X[feature].max(), GRID_SIZE)


def iter_stacked_pdps(model, X):
    """Yield each feature's PDP as the fastest peer library computes it: by one predict of stacked copies of ``X``."""
    for feature in X:
        copies = pd.DataFrame(np.tile(X.to_numpy(), (GRID_SIZE, 1)), columns=X.columns)
        copies[feature] = np.repeat(make_even_grid(X, feature), len(X))
        yield model.predict(copies).reshape(GRID_SIZE, -1).mean(axis=1)


def iter_explainer_pdps(model, X):
    from effect_widgets import Explainer

    explainer = Explainer(model, X)
    for feature in X:
        yield explainer.pdp(feature, grid=make_even_grid(X, feature)).values


PDP_IMPLEMENTATIONS = {"explainer": iter_explainer_pdps, "stacked": iter_stacked_pdps}


def record_pdp_timings(implementation_name, directory):
    """Read a model and X from ``directory``, and write the seconds and the PDP of each feature there."""
    import effect_widgets  # noqa: F401 (untimed, like the imports of the peer libraries)

    model, X = pickle.loads(Path(directory, INPUT_FILE_NAME).read_bytes())
    records = []
    start_time = perf_counter()
    for pdp in islice(PDP_IMPLEMENTATIONS[implementation_name](model, X), AMES_FEATURE_COUNT):
        records.append((perf_counter() - start_time, pdp))
        start_time = perf_counter()
    Path(directory, OUTPUT_FILE_NAME).write_bytes(pickle.dumps(records))


def print_interactions_cpu_time():
    from benchmarks.scaling import make_synthetic_problem
    from effect_widgets import Explainer

    model, X, _ = make_synthetic_problem(1_000_000, 20, 10)
    start_time = process_time()
    Explainer(model, X).interactions()
    print(f"interactions() on 1,000,000 × 20: {process_time() - start_time:.1f} s of CPU.")


def print_multiclass_widget_memory():
    from sklearn.ensemble import RandomForestClassifier

    from effect_widgets import ExplainerWidget

    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(5000, 10))).add_prefix("x")
    y = pd.qcut(X.x0 + X.x1 + rng.normal(size=5000), 100, labels=False)
    model = RandomForestClassifier(random_state=0).fit(X, y)
    initial_kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert ExplainerWidget(model, X, y).wait().explainer.engine.name == "tree"
    added_gigabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - initial_kilobytes) / 2**20
    print(f"The widget on a 100-class forest of 5,000 rows adds {added_gigabytes:.2f} GB at the peak.")


def wait_for_kernel():
    """Block until the numba kernel is compiled and loaded."""
    from effect_widgets.prediction.engines.trees import warmup

    warmup.load_kernel()


SUBPROCESS_TASKS = {
    task.__name__: task
    for task in (record_pdp_timings, print_interactions_cpu_time, print_multiclass_widget_memory, wait_for_kernel)
}


def run_in_subprocess(task, *arguments, **environment_variables):
    """Call ``task``, one of ``SUBPROCESS_TASKS``, with string ``arguments`` in a new interpreter."""
    command = [sys.executable, "-m", __spec__.name, task.__name__, *arguments]
    subprocess.run(command, env=os.environ | environment_variables, check=True)


def time_pdps(implementation_name, directory, **environment_variables):
    """Return the seconds and the PDP of each feature, computed in a new process."""
    run_in_subprocess(record_pdp_timings, implementation_name, directory, **environment_variables)
    seconds, pdps = zip(*pickle.loads(Path(directory, OUTPUT_FILE_NAME).read_bytes()), strict=True)
    return np.array(seconds), np.array(pdps)


def print_model_row(model_name, model, X):
    """Print the speedups over stacked prediction, with a warm and with a cold numba cache."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        Path(directory, INPUT_FILE_NAME).write_bytes(pickle.dumps((model, X)))
        cold_cache_directory = str(Path(directory, "cache"))
        stacked_seconds, expected = time_pdps("stacked", directory)
        warm_runs = [time_pdps("explainer", directory) for _ in range(RUN_COUNT)]
        cold_run = time_pdps("explainer", directory, NUMBA_CACHE_DIR=cold_cache_directory)
        for _, actual in [*warm_runs, cold_run]:
            np.testing.assert_allclose(actual, expected, atol=1e-4 * np.ptp(expected), rtol=0)

        speedups = []
        for feature_count in (1, 4, AMES_FEATURE_COUNT):
            baseline_seconds = stacked_seconds[:feature_count].sum()
            run_speedups = [baseline_seconds / seconds[:feature_count].sum() for seconds, _ in warm_runs]
            speedups.append(statistics.median(run_speedups))
        cold_seconds, _ = cold_run
        speedups.append(stacked_seconds.sum() / cold_seconds.sum())
        speedup_cells = " | ".join(f"{speedup:.1f}x" for speedup in speedups)
        slowest_call_ratio = cold_seconds.max() / stacked_seconds.mean()
        print(
            f"| {model_name} | {stacked_seconds.sum():.1f} | {speedup_cells} | {slowest_call_ratio:.1f} |", flush=True
        )

        # The compiler process of the cold run may outlive it, and would slow the next model's runs.
        run_in_subprocess(wait_for_kernel, NUMBA_CACHE_DIR=cold_cache_directory)


def main():
    from benchmarks.workloads import MODEL_FACTORIES, load_dataset

    wait_for_kernel()
    X, y = load_dataset("ames")
    print("| Model | Stacked, s | 1 feature | 4 features | All 33 | Cache empty: all 33 | Its slowest call |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    models = {
        "forest": MODEL_FACTORIES["forest"]().set_params(n_jobs=None),
        "forest on both cores": MODEL_FACTORIES["forest"](),
        "LightGBM": MODEL_FACTORIES["LightGBM"](),
        "XGBoost": MODEL_FACTORIES["XGBoost"](),
    }
    for model_name, model in models.items():
        print_model_row(model_name, model.fit(X, y), X)
    run_in_subprocess(print_interactions_cpu_time)
    run_in_subprocess(print_multiclass_widget_memory)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        SUBPROCESS_TASKS[sys.argv[1]](*sys.argv[2:])
    else:
        main()
