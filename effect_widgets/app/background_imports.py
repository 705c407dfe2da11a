"""Imports that run on a background thread, so that the first draw does not wait for them."""

from importlib import import_module

from effect_widgets.app.job import Job
from effect_widgets.prediction.background_loader import BackgroundLoader, reduce_switch_interval


@reduce_switch_interval()
def _import_sklearn_tree() -> None:
    import_module("sklearn.tree")


SKLEARN_TREE_LOADER = BackgroundLoader(_import_sklearn_tree)
"""The search for tied columns needs ``sklearn.tree``, which a user whose model is a function has not imported."""


def wait_for_loader(loader: BackgroundLoader, job: Job) -> None:
    """Block until ``loader`` finishes or ``job`` is cancelled. An inline job loads on first use instead."""
    if not job.is_inline:
        loader.wait_until_loaded(job.raise_if_cancelled)
