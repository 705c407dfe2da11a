"""The outer box of a widget that background jobs draw."""

import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Self, cast

import ipywidgets as ipw
from IPython import get_ipython
from IPython.display import display

from effect_widgets.app.job import JobStatus
from effect_widgets.app.scheduler import CLOSE_TIMEOUT_SECONDS, Scheduler
from effect_widgets.plotting.views.snapshot import Snapshot
from effect_widgets.widget import hosts
from effect_widgets.widget.batching import MessageBatcher
from effect_widgets.widget.saved_state import OffscreenMask
from effect_widgets.widget.snapshots import SnapshotOutputs, render_snapshot_svg
from effect_widgets.widget.updates import (
    WIDGET_UPDATE_LOCK,
    close_widgets,
    iter_widgets,
    observe_user_change,
    suppress_callbacks,
)


def bind_weakly[**P, R](method: Callable[P, R]) -> Callable[P, R]:
    """Return a function that calls the bound ``method`` without keeping its instance alive."""
    reference = weakref.WeakMethod(method)

    def call_method(*args: P.args, **kwargs: P.kwargs) -> R:
        bound_method = reference()
        if bound_method is None:
            raise ReferenceError("The widget has been garbage-collected.")
        return bound_method(*args, **kwargs)

    return call_method


class LiveBox(ipw.VBox):
    """Resynchronizes a newly loaded page, saves a snapshot in the notebook, and closes all its descendants.

    A loading page (Voilà, or a reload) fetches the state of every widget, and drops all updates until it has built
    them. The state is therefore resent once the page displays this box. A widget *created* in that interval breaks
    the page permanently, so background jobs create widgets only while the box is displayed.

    ipywidgets keeps every widget with a comm alive, and with it whatever its callbacks refer to. So the box opens its
    comm only once it is displayed or nested, and its components refer to it through ``_proxy``. A box that never gets
    that far is garbage-collected, which closes its descendants.

    The members that the controller and the canvas use have a leading underscore too, because the public widgets
    inherit them.
    """

    _scheduler: Scheduler | None = None
    """None before the first job, and after ``close``."""
    _retained_components: tuple[object, ...] = ()
    """The objects whose widgets must be resent and closed even while they are not among ``children``."""
    _deferred_draws: tuple[Callable[[], None], ...] = ()
    _page_filter: ipw.Widget | None = None
    _unregister_cell_hooks: tuple[Callable[[], None], ...] = ()
    _is_published = False
    """Whether the box has been displayed or nested, and so has opened its comm."""
    _is_closed = False
    _is_displayed = False
    _is_resend_pending = False
    _is_page_loading = False
    """True from a fetch of the state until a view appears. A reconnecting page creates no view, so a change of an
    option also resets it."""

    def __init__(self, **traits: object) -> None:
        hosts.enable_colab_widget_manager()
        self._snapshots = SnapshotOutputs()
        super().__init__(_view_count=0, _dom_classes=("ew",), **traits)
        observe_user_change(self, bind_weakly(self._on_view_count_change), "_view_count")
        self._can_create_widgets = bind_weakly(self._is_widget_creation_safe)
        self._batcher = MessageBatcher(self._proxy, bind_weakly(self._iter_own_widgets))
        self._offscreen_mask = OffscreenMask(self)
        self._register_cell_hook("pre_run_cell", bind_weakly(self._on_pre_run_cell))
        self._register_cell_hook("post_run_cell", bind_weakly(self._on_post_run_cell))

    @property
    def _proxy(self) -> Self:
        """A weak reference that behaves like this box."""
        return cast("Self", weakref.proxy(self))

    def _iter_own_widgets(self) -> Iterator[ipw.Widget]:
        return iter_widgets(self, self._retained_components)

    def _register_cell_hook(self, event_name: str, callback: Callable[[object], None]) -> None:
        if shell := get_ipython():
            shell.events.register(event_name, callback)
            self._unregister_cell_hooks += (partial(shell.events.unregister, event_name, callback),)

    def open(self) -> None:
        """Open the comm, if the box is published. ``Widget.__init__`` calls this."""
        if self._is_published:
            super().open()

    def _publish(self) -> None:
        """Unmask the content and open the comm, after which the box lives until it is closed."""
        if not self._is_closed:
            self._is_published = True
            self._offscreen_mask.set_box_visible(True)
            self.open()

    @property
    def model_id(self) -> str:
        """The id of the comm. A parent widget reads it when it sends its children."""
        if not self._is_published:
            self._publish()
        return cast("str", super().model_id)

    def _create_page_filter(self) -> None:
        """Load the script that keeps the content out of the state that the page saves."""
        if self._page_filter is None and self.comm is not None and hosts.can_filter_saved_state():
            from effect_widgets.widget.saved_state.page_filter import PageStateFilter  # anywidget is slow to import.

            self._page_filter = PageStateFilter(box_id=self.model_id)

    def _build_snapshot(self) -> Snapshot | None:
        """Return a snapshot of the displayed plot, or None if there is none. Subclasses must override this."""
        raise NotImplementedError

    def _refresh_before_display(self) -> None:
        """Update the plot before the box is displayed. Subclasses may override this."""

    def _on_cell_executed(self) -> None:
        """Handle the end of a notebook cell, if the box may have a viewer. Subclasses may override this."""

    def _on_visibility_change(self, is_displayed: bool) -> None:
        """Handle a change in the number of views of the box. Subclasses may override this."""

    def _on_pre_run_cell(self, _: object) -> None:
        if self._scheduler and self._is_published:
            self._scheduler.mark_cell_started()

    def _on_post_run_cell(self, _: object) -> None:
        if not self._is_published:
            self._offscreen_mask.set_box_visible(False)
            return
        self._create_page_filter()
        if self._scheduler:
            self._scheduler.mark_cell_finished()
        # During Run All, the message that reports the first view is queued behind the remaining cells.
        if self._is_displayed or not hosts.is_batch_execution():
            self._on_cell_executed()
        if self._snapshots.has_outputs:
            self._save_final_snapshot()

    def get_state(self, key: str | Iterable[str] | None = None, drop_defaults: bool = False) -> dict[str, object]:
        """Return the state for the front end. A request for all of it means that a page is loading."""
        if key is None and self.comm is not None:
            with suppress_callbacks():
                self._view_count = 0  # A page that was closed or reloaded never decremented the count.
            self._is_resend_pending = True
            self._is_page_loading = True
        return super().get_state(key, drop_defaults)

    def _on_view_count_change(self, view_count: int) -> None:
        with WIDGET_UPDATE_LOCK:
            self._is_displayed = view_count > 0
            if self._is_displayed:
                self._publish()
            else:
                self._offscreen_mask.set_box_visible(False)
            self._is_page_loading = False
            self._flush_deferred_draws()
            if self._is_resend_pending:
                for widget in iter_widgets(self.children, self._retained_components):
                    widget.send_state()
            self._is_resend_pending = False
        self._create_page_filter()
        self._on_visibility_change(view_count > 0)

    def _is_widget_creation_safe(self) -> bool:
        if self._is_page_loading:
            return False
        return self._is_displayed or not (self._scheduler and self._scheduler.is_on_worker_thread)

    def _register_deferred_draw(self, draw: Callable[[], None]) -> None:
        """Have every ``_flush_deferred_draws`` call ``draw``, until the box is closed."""
        self._deferred_draws += (draw,)

    def _flush_deferred_draws(self) -> None:
        """Run the draws that background jobs deferred to the Jupyter kernel's thread."""
        with WIDGET_UPDATE_LOCK:
            for draw in self._deferred_draws:
                draw()

    def _schedule_snapshot(self, status: JobStatus) -> None:
        """Update the snapshot once a job has stopped. Call this with every reported ``status``."""
        if status == "working":
            self._snapshots.cancel_update()
        elif self._scheduler and self._scheduler.is_inline:
            self._snapshots.update_outputs(self._build_snapshot)
        else:
            self._snapshots.schedule_update(self._build_snapshot)

    def _save_final_snapshot(self) -> None:
        """Block for the final snapshot in batch execution, which ignores output sent after a cell has ended."""
        if self._scheduler and hosts.is_batch_execution() and not self._is_displayed:
            self._scheduler.wait_until_idle()
            self._snapshots.update_outputs(self._build_snapshot)

    def _build_view_bundle(self) -> dict[str, object]:
        self._publish()
        view = {"version_major": 2, "version_minor": 0, "model_id": self._model_id}
        return {"text/plain": repr(self), "application/vnd.jupyter.widget-view+json": view}

    def _ipython_display_(self, **kwargs: object) -> None:
        self._refresh_before_display()
        display(self._build_view_bundle(), raw=True)
        self._snapshots.add_output(self._build_snapshot)
        self._create_page_filter()  # The page may autosave while the rest of the cell runs.
        self._save_final_snapshot()

    def _repr_mimebundle_(self, **kwargs: object) -> dict[str, object]:
        """Return the MIME bundle for a host without IPython, with a snapshot in case it cannot render widgets."""
        self._refresh_before_display()
        snapshot = self._build_snapshot()
        bundle = self._build_view_bundle()
        if snapshot:
            bundle["image/svg+xml"] = render_snapshot_svg(snapshot)
        return bundle

    def close(self) -> None:
        """Cancel all jobs and close every child widget.

        See Also
        --------
        wait : Block until the work has finished.

        Examples
        --------
        >>> SimulatorWidget().close()
        """
        self._close_box(CLOSE_TIMEOUT_SECONDS)

    def __del__(self) -> None:
        self._close_box(timeout=0)  # The collecting thread may hold a lock that the job is waiting for.

    def _close_box(self, timeout: float) -> None:
        """Close the box and its descendants, after waiting up to ``timeout`` seconds for the job to stop."""
        if self._is_closed or "_offscreen_mask" not in vars(self):  # A subclass may raise before ``__init__``.
            return
        scheduler = self._scheduler
        retained_components = self._retained_components
        self._is_closed = True
        self._scheduler = None
        self._retained_components = ()
        self._deferred_draws = ()
        for unregister_hook in self._unregister_cell_hooks:
            unregister_hook()
        if scheduler:
            scheduler.close(timeout)
            self._snapshots.close(self._build_snapshot)
        close_widgets(self, retained_components, self._page_filter)
