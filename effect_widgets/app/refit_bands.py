"""The option ``refit_bands``: refits are fitted in the background, and used once all of them are ready."""

from collections.abc import Container, Hashable
from concurrent.futures import Future, wait
from contextlib import suppress
from threading import Thread

from effect_widgets import progress
from effect_widgets.app.caller_context import CallerContext, run_in_contexts
from effect_widgets.app.executor.failures import capture_error
from effect_widgets.app.job import Job
from effect_widgets.app.plan import ExplainersByName
from effect_widgets.data.tables.table import Table
from effect_widgets.effects.intervals.bootstrap import BootstrapRefits
from effect_widgets.models.refitting import RefitError
from effect_widgets.settings import Settings, get_refits_for_bands

_POLL_SECONDS = 0.02


def _get_requested_refits(settings: Settings, explainers: ExplainersByName) -> dict[Hashable, BootstrapRefits]:
    if not settings.refit_bands or settings.view != "effect":
        return {}
    return {name: refits for name in explainers if (refits := get_refits_for_bands(explainers, name))}


def find_pending_refits(settings: Settings, explainers: ExplainersByName) -> list[BootstrapRefits]:
    """Return the refits that ``settings`` request and that are not ready."""
    table = explainers[settings.model].scope.table
    distinct_refits = dict.fromkeys(_get_requested_refits(settings, explainers).values())
    return [refits for refits in distinct_refits if not refits.get_handle_if_ready(table)]


def attach_refits(
    settings: Settings, explainers: ExplainersByName, failed_names: Container[Hashable] = ()
) -> ExplainersByName:
    """Return ``explainers`` with the refits that ``settings`` request, after fitting any that are pending.

    The explainers in ``failed_names`` stay as they are.
    """
    with_refits = dict(explainers)
    for name, refits in _get_requested_refits(settings, explainers).items():
        if name not in failed_names:
            with suppress(RefitError):
                refits.ensure_handle(explainers[settings.model].scope.table)
                with_refits[name] = explainers[name].replace_scope(refits=refits)
    return with_refits


def run_refits(job: Job, settings: Settings, explainers: ExplainersByName) -> dict[Hashable, Exception]:
    """Fit the pending refits, and return the errors by model name. A refusal is no error, and is stored on them."""
    table = explainers[settings.model].scope.table
    pending_refits = find_pending_refits(settings, explainers)
    errors_by_refits = {}
    for index, refits in enumerate(pending_refits):
        with capture_error() as errors, suppress(RefitError):
            while not refits.get_handle_if_ready(table):
                _run_step(job, refits, table, (index + refits.completed_fraction) / len(pending_refits))
        if errors:
            errors_by_refits[refits] = errors[0]
    refits_by_name = _get_requested_refits(settings, explainers)
    return {name: errors_by_refits[refits] for name, refits in refits_by_name.items() if refits in errors_by_refits}


def _run_step(job: Job, refits: BootstrapRefits, table: Table, completed_fraction: float) -> None:
    """Run one step. A fit cannot be interrupted, so it has a thread, which finishes even if ``job`` is cancelled."""
    job.raise_if_cancelled(completed_fraction)
    if job.is_inline:
        refits.run_next_step(table)
        return
    future = _start_step(refits, table)
    while not wait([future], _POLL_SECONDS).done:
        job.raise_if_cancelled(completed_fraction)
    future.result()


def _start_step(refits: BootstrapRefits, table: Table) -> Future[None]:
    """Run the next step of ``refits`` on a new thread, in the caller's context."""
    future: Future[None] = Future()
    caller_context = CallerContext()

    def run_step() -> None:
        # The job's monitor would cancel the step together with the job.
        with progress.use_monitor(progress.ProgressMonitor(lambda *_: None)):
            refits.run_next_step(table)

    def run_thread() -> None:
        try:
            run_in_contexts(run_step, caller_context)
            future.set_result(None)
        except BaseException as error:
            future.set_exception(error)

    Thread(target=run_thread, name="effect_widgets refit").start()
    return future
