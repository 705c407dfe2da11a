"""A dry run records requests, and prefetches them in one call."""

from numpy.testing import assert_allclose

from effect_widgets import Explainer
from effect_widgets.prediction.dry_run import DryRun
from effect_widgets.prediction.session import PredictionSession
from tests.support.models import CountingModel
from tests.support.tables import make_normal_table

X = make_normal_table(30)


def compute_pdps(explainer):
    return [explainer.pdp(feature, grid=[1, 2]).values for feature in "ab"]


def assert_product_pdps(pdps):
    assert_allclose(pdps, [[X.b.mean(), 2 * X.b.mean()], [X.a.mean(), 2 * X.a.mean()]])


def test_dry_run_coalesces_requests_into_one_call():
    model = CountingModel(lambda table: table.a * table.b)
    explainer = Explainer(model, X)
    model.batch_sizes.clear()
    session = PredictionSession()
    dry_run = DryRun(session)
    compute_pdps(explainer.replace_scope(session=dry_run))
    assert model.batch_sizes == []

    dry_run.prefetch_predictions()
    assert_product_pdps(compute_pdps(explainer.replace_scope(session=session)))
    session.verify_models_unchanged()
    assert len(model.batch_sizes) == 1


def test_dry_run_placeholders_never_enter_cache():
    explainer = Explainer(lambda table: table.a * table.b, X)
    compute_pdps(explainer.replace_scope(session=DryRun(PredictionSession())))
    assert_product_pdps(compute_pdps(explainer))
