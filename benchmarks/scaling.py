"""Measures the time and memory of every PDP on very long tables, and the time of the imports.

Run from the repository root: python -m benchmarks.scaling

Each configuration runs in a separate process, so that its peak memory is independent of the others.
"""

import resource
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import perf_counter

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor

from effect_widgets import Explainer


def make_synthetic_problem(row_count, column_count, category_count):
    """Return a fitted LightGBM model, X and y. The last column of X is categorical."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(row_count, column_count - 1)), copy=False).add_prefix("x")
    X["level"] = pd.Categorical(rng.integers(category_count, size=row_count))
    y = np.sin(2 * X.x0) + X.x0 * X.x1 + X.x2.abs() + X.level.cat.codes % 3
    return LGBMRegressor(verbose=-1).fit(X[:100_000], y[:100_000]), X, y


def get_peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def time_all_pdps(row_count):
    """Return the seconds to compute the PDPs of 20 features, and the peak memory in MB."""
    model, X, _ = make_synthetic_problem(row_count, 20, 10)
    explainer = Explainer(model, X)
    _ = explainer.engine
    start_time = perf_counter()
    for feature in X:
        explainer.pdp(feature)
    return perf_counter() - start_time, get_peak_megabytes()


def run_in_subprocess(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def time_import(statement):
    """Return the minimum seconds that ``statement`` takes in three new interpreters."""
    script = f"import time\nstart_time = time.perf_counter()\n{statement}\nprint(time.perf_counter() - start_time)"
    return min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(3))


def main():
    for row_count in (100_000, 1_000_000):
        seconds, peak_megabytes = run_in_subprocess(time_all_pdps, row_count)
        print(f"PDP of all 20 columns, {row_count:,} rows: {seconds:.1f} s, {peak_megabytes:,.0f} MB at the peak.")
    for statement in (
        "import pandas",
        "from effect_widgets import Explainer",
        "from effect_widgets import ExplainerWidget",
    ):
        print(f"{statement}: {time_import(statement):.2f} s")


if __name__ == "__main__":
    main()
