"""Reference values from Daniel Apley's R package ALEPlot, and the models that they were computed for."""

import json
from pathlib import Path

import numpy as np

ALEPLOT_CASES = json.loads(Path(__file__).with_name("aleplot_values.json").read_text())


def predict_concrete_strength(X):
    return (
        12 * X.cement / X.water + 6 * np.log(X.age) + 3 * np.sqrt(X.superplasticizer) + X.fly_ash * np.log(X.age) / 100
    )


def predict_penguin_mass(X):
    species_term = 40 * (X.species == "Gentoo") * X.bill_depth_mm - 5 * (X.species == "Chinstrap") * X.bill_length_mm
    return 20 * X.flipper_length_mm + species_term + 3 * (X.island == "Dream") * X.bill_length_mm
