"""Times every public call and view on real tables, with a new explainer for each, and checks the numbers.

Run from the repository root: python -m benchmarks.public_calls [--tables NAME ...] [--calls LABEL ...] [--growth]
"""

import argparse
import gc
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np

from benchmarks import checks
from benchmarks.problems import TABLES, load_problem
from effect_widgets import ExplainerWidget, plot, plot_features, report
from effect_widgets.prediction.engines.trees import warmup

OUTPUT_DIRECTORY = TemporaryDirectory()
REPORT_PATH = Path(OUTPUT_DIRECTORY.name, "report.html")
MAX_RUN_COUNT = 3
TIME_BUDGET_SECONDS = 0.3
GROWTH_FACTOR = 10


class Call(NamedTuple):
    """A function of a ``Problem``, and the check of its result."""

    run: Callable
    check: Callable


def call_with_feature(method_name, problem, role="feature", **options):
    """Call a method of a new explainer with the column that has ``role`` in the problem's ``TableSpec``."""
    return getattr(problem.create_explainer(), method_name)(getattr(problem.spec, role), **options)


def call_with_pair(method_name, problem):
    return getattr(problem.create_explainer(), method_name)((problem.spec.feature, problem.spec.second_feature))


def call_with_each_feature(method_name, problem):
    explainer = problem.create_explainer()
    return [getattr(explainer, method_name)(feature) for feature in explainer.features]


def create_feature_call(method_name, check, **options):
    return Call(partial(call_with_feature, method_name, **options), check)


def create_generic_engine_call(compute):
    """Create a call of ``compute(explainer, spec)``, whose values must equal those from the generic engine."""

    def check_values(problem, result):
        checks.assert_close(result.values, compute(problem.generic_explainer, problem.spec).values)

    return Call(lambda problem: compute(problem.create_explainer(), problem.spec), check_values)


def compute_segment_pdps(problem):
    segments = problem.create_explainer().split(problem.spec.category)
    return [segment.pdp(problem.spec.feature) for segment in segments.values()]


def contrast_first_category(problem):
    column = problem.X[problem.spec.category]
    return problem.create_explainer().contrast(column == column.mode()[0])


def compare_with_retrained_model(problem):
    return problem.create_explainer().compare_models(problem.retrained_problem.create_explainer())


def save_figure(figure):
    figure.savefig(BytesIO(), format="png")
    plt.close(figure)
    return figure


def plot_ice_and_pdp(problem):
    explainer = problem.create_explainer()
    return save_figure(plot(explainer.ice(problem.spec.feature), explainer.pdp(problem.spec.feature)).figure)


def open_widget(problem, **traits):
    return ExplainerWidget(problem.model, problem.X, problem.y, feature=problem.spec.feature, **traits).wait()


def open_all_outputs(problem):
    return ExplainerWidget(problem.classifier, problem.X, feature=problem.spec.feature, show_all_outputs=True).wait()


def export_widget(problem):
    widget = open_widget(problem)
    widget.code()
    for suffix in (".png", ".csv"):
        widget.save(REPORT_PATH.with_suffix(suffix))
    return widget


def create_widget_call(**traits):
    return Call(partial(open_widget, **traits), checks.check_widget)


CALLS = {
    "predictions": Call(lambda problem: problem.create_explainer().predictions(), checks.check_predictions),
    "ceteris_paribus": create_feature_call("ceteris_paribus", checks.check_profile, row=0),
    "ice": create_feature_call("ice", checks.check_ice),
    "pdp": create_feature_call("pdp", checks.check_pdp),
    "pdp of a category": create_feature_call("pdp", checks.check_pdp, role="category"),
    "pdp of a pair": Call(partial(call_with_pair, "pdp"), checks.check_pair_pdp),
    "ale": create_feature_call("ale", checks.check_ale),
    "ale of a category": create_generic_engine_call(lambda explainer, spec: explainer.ale(spec.category)),
    "ale of a pair": create_generic_engine_call(
        lambda explainer, spec: explainer.ale((spec.feature, spec.second_feature))
    ),
    "m_plot": create_feature_call("m_plot", checks.check_bin_means),
    "observed": create_feature_call("observed", checks.check_bin_means),
    "residuals": create_feature_call("residuals", checks.check_bin_means),
    "slopes": create_generic_engine_call(lambda explainer, spec: explainer.slopes(spec.feature)),
    "local_effects": create_feature_call("local_effects", checks.check_local_effects),
    "plausible": create_feature_call("plausible", checks.check_plausibility, role="category"),
    "verdict": create_feature_call("verdict", checks.check_verdict),
    "regions": create_feature_call("regions", checks.check_regions),
    "groups": Call(
        lambda problem: call_with_feature("groups", problem, by=problem.spec.category), checks.check_regions
    ),
    "contrast": Call(contrast_first_category, checks.check_contrast),
    "disagreement": create_feature_call("disagreement", checks.check_disagreement),
    "split": Call(compute_segment_pdps, checks.check_segment_pdps),
    "every pdp": Call(
        partial(call_with_each_feature, "pdp"), lambda problem, pdps: checks.check_pdp(problem, pdps[-1])
    ),
    "every ale": Call(partial(call_with_each_feature, "ale"), lambda problem, ales: checks.check_ale(problem, ales[0])),
    "every verdict": Call(partial(call_with_each_feature, "verdict"), checks.check_verdicts),
    "table": Call(lambda problem: problem.create_explainer().table(), checks.check_long_table),
    "importance": Call(lambda problem: problem.create_explainer().importance(), checks.check_importance),
    "interactions": Call(lambda problem: problem.create_explainer().interactions(), checks.check_interactions),
    "monotonicity": Call(lambda problem: problem.create_explainer().monotonicity(), checks.check_monotonicity),
    "diagnose_model": Call(lambda problem: problem.create_explainer().diagnose_model(), checks.check_findings),
    "compare_models": Call(compare_with_retrained_model, checks.check_comparison),
    "sensitivity": Call(lambda problem: problem.create_explainer().sensitivity(0), checks.check_sensitivity),
    "crossings": Call(
        lambda problem: problem.create_explainer().crossings(0, problem.threshold), checks.check_crossings
    ),
    "estimate_effects, 20 refits": create_feature_call("estimate_effects", checks.check_unit_effect, change=1),
    "plot": Call(plot_ice_and_pdp, checks.check_figure),
    "plot_features": Call(lambda problem: save_figure(plot_features(problem.create_explainer())), checks.check_figure),
    "report": Call(lambda problem: report(problem.create_explainer(), REPORT_PATH), checks.check_report),
    "widget": create_widget_call(),
    "widget, every curve and Why": create_widget_call(
        methods=["cp", "ice", "pdp", "m_plot", "ale"], observed=True, bands=True, why=True
    ),
    "widget, crossings": Call(lambda problem: open_widget(problem, threshold=problem.threshold), checks.check_widget),
    "widget, all classes": Call(open_all_outputs, checks.check_all_outputs),
    "widget, All features": create_widget_call(view="overview"),
    "widget, Pairs": create_widget_call(view="pairs"),
    "widget, exports": Call(export_widget, checks.check_widget),
}


def time_call(call, problem):
    """Return the minimum seconds of up to ``MAX_RUN_COUNT`` runs of ``call``, and check the last result."""
    durations = []
    while len(durations) < MAX_RUN_COUNT and sum(durations) < TIME_BUDGET_SECONDS:
        start_time = perf_counter()
        result = call.run(problem)
        durations.append(perf_counter() - start_time)
    call.check(problem, result)
    return min(durations)


def time_calls(labels, problem):
    """Return the seconds of a stacked predict, followed by those of each call in ``labels``."""
    _ = problem.threshold, problem.classifier, problem.retrained_problem  # They are inputs of the calls.
    gc.collect()
    return np.array([problem.time_stacked_predict(), *(time_call(CALLS[label], problem) for label in labels)])


def format_durations(seconds):
    return [f"{1e3 * duration:,.0f} ({duration / seconds[0]:.2f})" for duration in seconds]


def format_ratios(ratios):
    return [f"{ratio:.1f}x" for ratio in ratios]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="*", default=list(TABLES), choices=list(TABLES))
    parser.add_argument("--calls", nargs="*", default=list(CALLS), choices=list(CALLS), metavar="LABEL")
    parser.add_argument("--growth", action="store_true", help="compare the long and wide tables with a tenth of each")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    labels = arguments.calls
    plt.switch_backend("agg")
    warmup.load_kernel()
    columns = {"ms (stacked predicts)": ["One stacked predict", *labels]}
    for table_name in arguments.tables:
        problem = load_problem(table_name)
        seconds = time_calls(labels, problem)
        columns[f"{table_name}, {len(problem.X):,} × {problem.X.shape[1]}"] = format_durations(seconds)
        if arguments.growth and table_name == "long":
            subset = load_problem(table_name, row_fraction=1 / GROWTH_FACTOR)
            columns[f"{GROWTH_FACTOR}x the rows"] = format_ratios(seconds / time_calls(labels, subset))
        if arguments.growth and table_name == "wide":
            subset = load_problem(table_name, column_fraction=1 / GROWTH_FACTOR)
            columns[f"{GROWTH_FACTOR}x the columns"] = format_ratios(seconds / time_calls(labels, subset))
    print("|", " | ".join(columns), "|")
    print("|---|" + "--:|" * (len(columns) - 1))
    for cells in zip(*columns.values(), strict=True):
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
