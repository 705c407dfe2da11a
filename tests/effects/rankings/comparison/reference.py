"""The definitions of ``compare_models``, by brute force."""

import numpy as np
import pandas as pd


def compute_reference(first_predict, first_X, other_predict, other_X, name, first_weights=None, other_weights=None):
    """Return ``distance``, ``x`` and ``difference`` from one prediction of each table at each row's value."""
    values = pd.concat([first_X[name], other_X[name]], ignore_index=True)
    codes, distinct_values = pd.factorize(values, use_na_sentinel=False)

    def compute_pdp(predict, X, weights):
        copies = pd.concat([X] * len(distinct_values), ignore_index=True)
        copies[name] = distinct_values.repeat(len(X))
        return np.average(np.reshape(np.asarray(predict(copies)), (-1, len(X))), axis=1, weights=weights)[codes]

    differences = compute_pdp(other_predict, other_X, other_weights) - compute_pdp(
        first_predict, first_X, first_weights
    )
    weights = None if first_weights is None else np.r_[first_weights, other_weights]
    centered = differences - np.average(differences, weights=weights)
    index = np.abs(centered).argmax()
    return np.sqrt(np.average(centered**2, weights=weights)), values[index], centered[index]
