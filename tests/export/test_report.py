"""A report's statements are true of the model, and it identifies no row unless one is requested."""

import html
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor

from effect_widgets import Explainer, report
from effect_widgets.export.report import builder, feature_results
from effect_widgets.prediction.engines.trees import warmup
from tests.support.models import CountingModel
from tests.support.tables import make_normal_table

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "age": RNG.integers(20, 61, 600),
        "income": RNG.uniform(1000, 5000, 600).round(2),
        "job": ["astronaut", *RNG.choice(["clerk", "cook"], 599)],
        "name": [f"Person {index}" for index in range(600)],
    },
    index=pd.Index([f"C-{index + 4000}" for index in range(600)], name="customer"),
)


def predict_loss(X):
    return (X.age - 30) ** 2 / 100 + X.income / 1000 * (1 + (X.job == "cook"))


Y = (predict_loss(X) + 3 * (X.job == "clerk") + RNG.normal(0, 0.1, 600)).rename("loss")
Y.iloc[0] = 777.0


def read_visible_text(path):
    """Return the text of the HTML file at ``path``, without tags, styles, images or repeated whitespace."""
    markup = re.sub(r"<style>.*?</style>|data:image[^\"]*", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def get_snapshot_svg(widget):
    return widget._repr_mimebundle_()["image/svg+xml"]


def test_report_sections_and_statements_match_model(tmp_path):
    text = read_visible_text(report(Explainer(predict_loss, X, Y), tmp_path / "a.html", title="Losses <2027>"))
    headings = [
        "Losses <2027>",
        "What to check first",
        "The model and the data",
        "matter most",
        "How to read",
        "1. ",
        "strongest interactions",
    ]
    heading_offsets = [text.index(heading) for heading in headings]
    assert heading_offsets == sorted(heading_offsets)
    assert "partial dependence" in text
    assert "Accumulated local effects" in text
    assert "Ceteris" not in text

    predictions = predict_loss(X)
    assert f"mean prediction is {predictions.mean():.4g}, and the actual mean is {Y.mean():.4g}" in text
    assert "name: it is free text or an identifier." in text
    assert "as income goes up, no row's prediction ever falls" in text
    assert "but the average falls by 1 between 20 and 30. For 100% of the rows it falls somewhere" in text
    assert "the largest fall is 1, between 20 and 30." in text
    is_clerk = X.job == "clerk"
    predicted_mean = predictions[is_clerk].mean()
    actual_mean = Y[is_clerk].mean()
    assert f"outside at clerk: {predicted_mean:.1f} against an actual {actual_mean:.1f}, in {is_clerk.sum()}" in text
    assert re.search(r"Pair Strength (income and job|job and income) [\d.]+ (income|job)", text)


def test_report_includes_row_values_only_on_request(make_widget, tmp_path):
    explainer = Explainer(predict_loss, X, Y)
    path = tmp_path / "a.html"
    private_values = ["C-4000", "Person 0", str(X.income.iloc[0]), "777"]
    widget = make_widget(explainer)
    default_outputs = [
        read_visible_text(report(explainer, path)),
        read_visible_text(widget.to_html(path)),
        get_snapshot_svg(widget),
    ]
    for output in default_outputs:
        # SVG coordinates and embedded images can contain the same digits by coincidence.
        text = re.sub(r'(d|href|[xy])="[^"]*"', "", output)
        assert [value for value in private_values if value in text] == []

    text = read_visible_text(report(explainer, path, row=X.loc["C-4000"]))
    assert all(value in text for value in private_values)
    assert f"Predicted {predict_loss(X).iloc[0]:.4g}" in text
    assert "Ceteris Paribus" in text
    widget.row = 0
    assert "C-4000" in read_visible_text(widget.to_html(path))
    assert "Person 0" in get_snapshot_svg(widget)


def test_widget_report_describes_edits_and_selection(make_widget, tmp_path):
    widget = make_widget(predict_loss, X, Y, row=5, edits={"age": 44}, selection=X.job == "cook", threshold=6)
    text = read_visible_text(widget.to_html(tmp_path / "a.html", features=["income"]))
    assert f"For customer C-4005, age was edited from {X.age.iloc[5]} to 44." in text
    assert f"predicted {predict_loss(X.assign(age=44)).iloc[5]:.4g}" in text
    assert f"{(X.job == 'cook').sum()} rows selected" in text
    assert "job = cook (100% against 0%)" in text
    assert "a choice of 1 of 3 features" in text
    assert "What would change it" in text


def test_report_states_feature_and_row_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(feature_results, "MAX_RANKING_ROWS", 40)
    table = pd.DataFrame(RNG.integers(0, 2, (60, 70))).add_prefix("x")
    slopes = np.where(np.arange(70) >= 40, 10.0, 0.1)
    text = read_visible_text(report(Explainer(lambda X: X @ slopes, table), tmp_path / "a.html", plausibility=False))
    assert sorted(re.findall(r"\d+\. (x\d+) If only", text)) == [f"x{index}" for index in range(40, 70)]
    assert "the 30 most important of 70 features" in text
    assert "a random sample of 40 rows" in text
    assert "There are none among these features" in text


def test_report_compares_outcomes_per_segment(tmp_path):
    segments = Explainer(predict_loss, X[1:], Y[1:]).split("job")
    text = read_visible_text(report(segments, tmp_path / "a.html", features="age"))
    assert "clerk: The mean prediction lies within the actual mean's 95% interval in 0 of 10 groups" in text
    assert "cook: The mean prediction lies within the actual mean's 95% interval in 10 of 10 groups" in text


def test_report_validates_arguments_before_predicting(tmp_path):
    model = CountingModel(predict_loss)
    explainer = Explainer(model, X)
    model.batch_sizes.clear()
    with pytest.raises(FileNotFoundError, match="directory does not exist"):
        report(explainer, tmp_path / "no" / "a.html")
    with pytest.raises(ValueError, match="prints it as PDF"):
        report(explainer, tmp_path / "a.pdf")
    with pytest.raises(TypeError, match=r"report\(Explainer"):
        report(predict_loss, tmp_path / "a.html")
    assert model.batch_sizes == []


def test_widget_report_lists_crossings_of_unedited_row(make_widget, tmp_path):
    threshold = float(predict_loss(X).iloc[5]) + 0.5
    widget = make_widget(predict_loss, X, row=5, threshold=threshold)
    crossings = widget.explainer.crossings(5, threshold)
    widget._state.apply_suggestion({crossings.feature[0]: crossings.new_value[0]})
    assert crossings.attrs["note"] in read_visible_text(widget.to_html(tmp_path / "a.html"))


def test_models_on_same_split_share_observed_curve(make_widget, tmp_path):
    models = {"A": predict_loss, "B": lambda X: predict_loss(X) + 9}
    splits = {"train": slice(1, 400), "test": slice(400, None)}
    explainers = {
        f"{model_name} {split_name}": Explainer(model, X[rows], Y[rows])
        for model_name, model in models.items()
        for split_name, rows in splits.items()
    }
    widget = make_widget(explainers, observed=True)
    assert [name for name, results in widget.results_by_model.items() if "observed" in results] == ["A train", "A test"]
    text = read_visible_text(report(explainers, tmp_path / "a.html", "age"))
    assert "B test: The mean prediction lies within the actual mean's 95% interval in 0 of" in text


def test_report_ranks_pairs_on_sample_with_generic_engine(tmp_path):
    explainer = Explainer(lambda X: X.a + 3 * X.b * X.c, make_normal_table(600))
    markup = report(explainer, tmp_path / "r.html").read_text(encoding="utf-8")
    assert "3 of 3 pairs evaluated, on 200 of 600 rows" in markup
    strength = float(re.search(r"<td>(?:b and c|c and b)</td><td>([\d.]+)", markup)[1])
    assert strength == pytest.approx(3, rel=0.2)


def test_small_report_does_not_require_numba_kernel(tmp_path, monkeypatch):
    unfinished_loader = SimpleNamespace(
        is_finished=False, start_loading=lambda: None, wait_until_loaded=lambda *_: None
    )
    monkeypatch.setattr(warmup, "is_kernel_loaded", lambda: False)
    monkeypatch.setattr(warmup, "KERNEL_LOADER", unfinished_loader)
    table = make_normal_table(300)
    explainer = Explainer(DecisionTreeRegressor(max_depth=4).fit(table, table.a * table.b), table)
    assert "3 of 3 pairs evaluated, on 300 rows" in report(explainer, tmp_path / "r.html").read_text(encoding="utf-8")
    assert explainer.scope.handle.predictor.engine_selector.engine_choice is None


def test_report_describes_each_band_that_it_draws(tmp_path):
    explainer = Explainer(predict_loss, X, Y, groups=np.arange(600) // 10)
    outcome_band = "Actual: 95% bands cover the sampling of groups of rows."
    text = read_visible_text(report(explainer, tmp_path / "a.html", features=["age"]))
    assert outcome_band in text
    assert text.count("95% bands") == 1

    text = read_visible_text(report(explainer, tmp_path / "b.html", features=["age"], bands=True, methods=["pdp"]))
    assert outcome_band in text
    assert "(PDP): 95% bands cover the sampling of groups of rows, not refitting the model." in text


def read_table_rows(path, element_id):
    """Return the text of each cell in the table of ``element_id``, with the section that each row links to."""
    markup = path.read_text(encoding="utf-8")
    section_names = dict(re.findall(r'<section id="(feature-\d+)"><h3>\d+\. (.*?)</h3>', markup))
    table_markup = re.search(f'<div id="{element_id}">(.*?)</div>', markup)[1]
    rows = []
    for row_markup in re.findall(r"<tr>(<td>.*?)</tr>", table_markup):
        cells = [html.unescape(re.sub(r"<[^>]*>", "", cell)) for cell in re.findall(r"<td>(.*?)</td>", row_markup)]
        link = re.search(r'href="#(.*?)"', row_markup)
        rows.append((cells, link and section_names[link[1]]))
    return rows


@pytest.mark.slow
def test_report_opens_with_each_models_findings_and_differences(tmp_path, monkeypatch):
    monkeypatch.setattr(builder, "_DEFAULT_FEATURE_COUNT", 1)
    table = make_normal_table(300)
    table.loc[::10, "c"] = -999
    explainers = {
        "old": Explainer(lambda X: 9 * X.a + X.b, table),
        "<i>new": Explainer(lambda X: 9 * X.a + 5 * X.b + 3 * (X.c < -99), table),
    }
    path = report(explainers, tmp_path / "a.html")
    expected_findings = {
        (name, message) for name, explainer in explainers.items() for message in explainer.diagnose_model()["message"]
    }
    rows = read_table_rows(path, "findings")
    assert {(name, cells[3]) for cells, _ in rows for name in cells[2].split(", ")} == expected_findings
    assert {(cells[1], section_name) for cells, section_name in rows} == {("c", "c")}

    cells, section_name = read_table_rows(path, "comparison")[0]
    assert section_name == "b"
    assert float(cells[1]) == pytest.approx(4 * table.b.std(ddof=0), abs=0.01)
    cells, _ = read_table_rows(path, "ranking")[0]
    assert list(map(float, cells[1:])) == pytest.approx(table.b.std(ddof=0) * np.array([1, 5]), abs=0.01)
    text = read_visible_text(path)
    assert "the 1 of 3 features that differ most, plus 1 with a finding" in text
    assert "old: The prediction does not change with this feature. <i>new: The average effect ranges" in text
    assert "The strongest interactions: <i>new" in text


def test_report_without_findings_says_what_was_checked(tmp_path):
    explainer = Explainer(lambda X: X.a, make_normal_table(50)[["a"]])
    text = read_visible_text(report(explainer, tmp_path / "a.html"))
    note = explainer.diagnose_model().attrs["note"]
    assert "no sign-off" in note
    assert text.index(f"raised no suspicion. {note}") < text.index("The model and the data")


def test_report_states_why_scales_are_not_compared(tmp_path):
    table = make_normal_table(50)[["a"]]
    model = LogisticRegression().fit(table, table.a > 0)
    explainers = {name: Explainer(model, table, table.a > 0, response=name) for name in ("auto", "link")}
    assert "cannot be compared with effects on log-odds" in read_visible_text(report(explainers, tmp_path / "a.html"))
