"""The size of the library-independent representation of a forest."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from effect_widgets import Explainer
from tests.prediction.engines.exactness import X, assert_engine_is_exact


def test_multiclass_forest_stores_only_nonzero_leaf_values():
    labels = np.arange(240) % 60
    model = RandomForestClassifier(4, random_state=0).fit(pd.concat([X, X + 0.1]), np.tile(labels, 2))
    assert_engine_is_exact(model, model.predict_proba, X, "tree")
    explainer = Explainer(model, X)
    assert explainer.engine.name == "tree"
    forest = explainer.scope.handle.predictor.engine_selector.fast_engine.forest
    assert len(forest.quantized_leaf_values) == sum(tree.get_n_leaves() for tree in model)
