"""PyTorch and Keras models, with the real libraries instead of mocks."""

import re

import keras
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder

from effect_widgets import Explainer, ExplainerWidget
from tests.support.references import compute_ice_by_column
from tests.support.tables import make_normal_table

X = make_normal_table(200)
GRID = [-1.0, 0.5, 2.0]


def create_network(output_count=1, dtype=torch.float32):
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Linear(3, 16),
        torch.nn.BatchNorm1d(16),
        torch.nn.Dropout(0.5),
        torch.nn.ReLU(),
        torch.nn.Linear(16, output_count),
    ).to(dtype)


def predict_in_eval_mode(module, table):
    return module.eval()(torch.tensor(table.to_numpy(), dtype=module[0].weight.dtype)).detach().numpy()


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("wrap_in_function", [False, True])
def test_torch_module_uses_eval_mode_and_keeps_state(dtype, wrap_in_function):
    module = create_network(dtype=dtype)
    module[1].eval()
    initial_state = {name: value.clone() for name, value in module.state_dict().items()}
    model = (lambda X: module(torch.tensor(X.to_numpy(), dtype=dtype))) if wrap_in_function else module
    explainer = Explainer(model, X)
    ice = explainer.ice("a", grid=GRID)
    assert [layer.training for layer in module] == [True, False, True, True, True]
    assert all(torch.equal(initial_state[name], value) for name, value in module.state_dict().items())
    expected = compute_ice_by_column(lambda X: predict_in_eval_mode(module, X)[:, 0], X, "a", GRID)
    assert_allclose(ice.values, expected, atol=1e-6)
    with torch.no_grad():
        module[4].bias += 5
    assert_allclose(explainer.ice("a", grid=GRID).values, ice.values + 5, atol=1e-5)


def test_torch_logits_are_scores_and_softmax_probabilities():
    module = create_network(3)
    y = pd.Series(list("pqr") * 67)[:200]
    logit_explainer = Explainer(module, X, y, output="q")
    assert logit_explainer.pdp("a").output_label == "score of class q"
    with pytest.raises(ValueError, match="returns probabilities"):
        logit_explainer.observed("a")
    softmax_explainer = Explainer(torch.nn.Sequential(module, torch.nn.Softmax(1)), X, y, output="q")
    assert softmax_explainer.observed("a", bins=1).values[0] == pytest.approx(67 / 200)


def test_torch_module_rejects_raw_text_and_tensor_input():
    table = pd.DataFrame({"kind": list("pq") * 50, "x": np.linspace(0, 1, 100)})
    module = create_network()
    with pytest.raises(TypeError, match="Give transform="):
        Explainer(module, table)
    encoder = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough").fit(table)
    expected = predict_in_eval_mode(module, pd.DataFrame(encoder.transform(table)))[:, 0]
    assert_allclose(Explainer(module, table, transform=encoder).predictions(), expected, atol=1e-6)
    tensor = torch.tensor(X.to_numpy())
    with pytest.raises(TypeError, match=r"X\.numpy\(\)"):
        Explainer(module, tensor)
    assert Explainer(module, tensor.numpy(), torch.zeros(200)).features == [0, 1, 2]


def test_keras_model_predicts_silently_without_dropout(capfd):
    layers = [
        keras.Input((3,)),
        keras.layers.Dense(8, "tanh"),
        keras.layers.Dropout(0.5),
        keras.layers.Dense(2, "softmax"),
    ]
    model = keras.Sequential(layers)
    expected = compute_ice_by_column(lambda X: model.predict(X.to_numpy(), verbose=0)[:, 1], X, "a", GRID)
    capfd.readouterr()
    widget = ExplainerWidget(model, X, np.where(X.c > 0, "yes", "no"), grid=GRID).wait()
    captured = capfd.readouterr()
    assert captured.out == ""
    assert captured.err == ""
    assert widget.results["ice"].output_label == "probability of class yes"
    assert_allclose(widget.results["ice"].values, expected, atol=1e-6)
    widget.close()


def test_keras_logits_are_labeled_as_log_odds():
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile(loss=keras.losses.BinaryCrossentropy(from_logits=True))
    y = (X.a > 0).rename("event")
    assert Explainer(model, X, y).pdp("a").output_label == "log-odds of event"
    assert Explainer(model, X, y, response=expit).observed("a", bins=1).values[0] == pytest.approx(y.mean())


def test_keras_binary_crossentropy_declares_probability():
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, "sigmoid")])
    model.compile(loss=["binary_crossentropy"])
    assert Explainer(model, X).pdp("a").output_label == "probability of y"
    weights, bias = model.get_weights()
    assert_allclose(Explainer(model, X, response="link").predictions(), X @ weights[:, 0] + bias, atol=1e-3)


def test_keras_class_logits_are_not_compared_with_indicators():
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(3)])
    model.compile(loss=keras.losses.CategoricalCrossentropy(from_logits=True))
    labels = np.digitize(X.a, X.a.quantile([0.3, 0.6]))
    assert Explainer(model, X, labels).pdp("a").output_label == "score of class 0"
    with pytest.raises(ValueError, match="another scale"):
        Explainer(model, X, np.eye(3)[labels]).residuals("a")


def test_keras_named_outputs_are_refused_with_working_function():
    inputs = keras.Input((3,))
    model = keras.Model(inputs, {"price": keras.layers.Dense(1)(inputs), "risk": keras.layers.Dense(1)(inputs)})
    with pytest.raises(TypeError, match="dict of 2 results") as error:
        Explainer(model, X)
    function = eval(re.search(r"(lambda .*)\.$", str(error.value))[1], {"model": model, "np": np})
    assert_allclose(
        Explainer(function, X).predictions(), model.predict_on_batch(X.to_numpy())["price"][:, 0], atol=1e-6
    )


def test_torch_tuple_is_refused_with_working_function():
    class TwoHeads(torch.nn.Linear):
        def forward(self, inputs):
            return super().forward(inputs), inputs

    model = TwoHeads(3, 1)
    with pytest.raises(TypeError, match="tuple of 2 results") as error:
        Explainer(model, X)
    function = eval(re.search(r"(lambda .*)\.$", str(error.value))[1], {"model": model, "np": np, "torch": torch})
    expected = X.to_numpy() @ model.weight.detach().numpy()[0] + model.bias.item()
    assert_allclose(Explainer(function, X).predictions(), expected, atol=1e-6)
