"""The equivalent computations in peer libraries.

A runner is a function without arguments. It returns values in the layout of effect_widgets, or None if the peer's
definition differs, so that the values are not comparable.
"""

import dalex
import effector
import numpy as np
import pandas as pd
import pdpilot
import PyALE
import woodelf.pdp
from effector.global_effect_pdp import ice_vectorized
from sklearn.inspection import partial_dependence

# On larger tables dalex is the slowest peer by far, and needs gigabytes of memory.
MAX_DALEX_ROWS = 2_000


def encode_for_effector(model, X):
    """Return ``X`` as the float matrix that effector requires, and a predict function that decodes its categories."""
    factorizations = {name: pd.factorize(X[name]) for name in X.select_dtypes(exclude="number")}
    matrix = X.assign(**{name: codes for name, (codes, _) in factorizations.items()}).to_numpy(float)

    def predict(values):
        table = pd.DataFrame(values, columns=X.columns, copy=False)
        for name, (_, categories) in factorizations.items():
            table[name] = categories.take(table[name].to_numpy(int))
        predictions = np.asarray(getattr(model, "predict_proba", model.predict)(table))
        return predictions if predictions.ndim == 1 else predictions[:, -1]

    return matrix, predict


def build_ice_runners(model, X, feature, grid):
    """Return, by peer name, runners that compute ICE and return its mean, the PDP."""
    matrix, predict = encode_for_effector(model, X)

    def run_effector():
        # Calling effector's internal routine excludes the setup of its public class from the time.
        return ice_vectorized(predict, None, matrix, grid, X.columns.get_loc(feature)).mean(axis=1)

    def run_sklearn():
        result = partial_dependence(model, X, [feature], method="brute", kind="both", custom_values={feature: grid})
        return result["average"][-1]

    runners = {"effector": run_effector}
    if hasattr(model, "fit"):
        runners["scikit-learn"] = run_sklearn
    if len(X) <= MAX_DALEX_ROWS:
        runners["dalex"] = _build_dalex_runner(model, X, feature, grid)
    return runners


def _build_dalex_runner(model, X, feature, grid):
    explainer = dalex.Explainer(model, X, verbose=False, precalculate=False, model_type="regression")

    def run_dalex():
        profiles = explainer.predict_profile(
            X, variables=[feature], variable_splits={feature: grid}, variable_splits_with_obs=False, verbose=False
        ).result
        return profiles["_yhat_"].to_numpy().reshape(len(X), -1).mean(axis=0)

    return run_dalex


def build_ale_runners(model, X, feature):
    """Return, by peer name, runners that compute ALE with 20 bins."""
    matrix, predict = encode_for_effector(model, X)

    def run_effector():
        ale = effector.ALE(matrix, predict, nof_instances="all")
        binning_method = effector.axis_partitioning.Fixed(nof_bins=20, min_points_per_bin=0)
        ale.fit(X.columns.get_loc(feature), centering=False, binning_method=binning_method)

    def run_pyale():
        values = compute_pyale_ale(model, X, feature)["eff"].to_numpy()
        # PyALE centers on the bin midpoints, so only the differences from the first edge are comparable.
        return values - values[0]

    return {"effector": run_effector, "PyALE": run_pyale}


def compute_pyale_ale(model, X, feature):
    return PyALE.ale(X, model, [feature], "continuous", grid_size=20, include_CI=False, plot=False)


def compute_woodelf_pdps(model, X):
    """Return the PDPs and the grids, both by feature."""
    return woodelf.pdp.woodelf_pdp(model, X, k=50, centered=False, percentiles=(0, 1), verbose=False)


def compute_sklearn_pair_pdp(model, X, pair, grids):
    grids_by_feature = dict(zip(pair, grids, strict=True))
    return partial_dependence(model, X, list(pair), method="brute", custom_values=grids_by_feature)["average"][0]


def find_effector_regions(model, X, feature):
    matrix, predict = encode_for_effector(model, X)
    effector.PDP(matrix, predict, nof_instances="all").find_regions(X.columns.get_loc(feature))


def compute_pdpilot_overview(model, X):
    options = {"resolution": 50, "compute_two_way_pdps": False, "logging_level": "ERROR", "seed": 0}
    pdpilot.partial_dependence(predict=model.predict, df=X, features=list(X), **options)


def is_within_tolerance(actual, expected, tolerance):
    """Return whether every error is at most ``tolerance`` times the largest magnitude in ``expected``."""
    return np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()
