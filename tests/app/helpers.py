"""Models, a table and assertions for tests of a widget's background jobs."""

import threading
import time

from numpy.testing import assert_allclose, assert_array_equal

from effect_widgets import Explainer
from tests.support.tables import make_normal_table
from tests.support.waiting import wait_until
from tests.support.widgets import find_mark

ALL_METHODS = ["cp", "ice", "pdp", "m_plot", "ale"]
X = make_normal_table(600)


def predict_product(X):
    return X.a * X.b + X.c


class SlowModel:
    """Computes ``predict_product`` at ``rows_per_second``, and records which threads call it.

    Every ``failure_interval``-th call raises an error, unless it has 20 rows or fewer.
    """

    def __init__(self, rows_per_second, failure_interval=0):
        self.rows_per_second = rows_per_second
        self.failure_interval = failure_interval
        self.call_count = 0
        self.has_concurrent_calls = False
        self.calling_threads = set()
        self._call_lock = threading.Lock()

    def __call__(self, table):
        if not self._call_lock.acquire(blocking=False):
            self.has_concurrent_calls = True
            return predict_product(table)
        try:
            self.call_count += 1
            self.calling_threads.add(threading.current_thread())
            time.sleep(len(table) / self.rows_per_second)
            if self.failure_interval and self.call_count % self.failure_interval == 0 and len(table) > 20:
                raise RuntimeError("transient failure")
            return predict_product(table)
        finally:
            self._call_lock.release()


def list_worker_threads():
    return [thread for thread in threading.enumerate() if thread.name == "effect_widgets"]


def wait_for_worker_exit():
    """Block until no worker thread is alive. Unlike ``ExplainerWidget.wait``, this starts or resumes no job."""
    wait_until(lambda: not list_worker_threads())


def run_in_thread(target):
    """Run ``target`` on a new thread, as a Jupyter kernel with subshells does with a slider's callback."""
    thread = threading.Thread(target=target, daemon=True)
    thread.start()
    thread.join(60)
    assert not thread.is_alive(), "target was still running after 60 s."


def set_view_count(widget, view_count):
    """Send the state update with which the front end reports how many views of ``widget`` it displays."""
    widget.set_state({"_view_count": view_count})


def assert_final_results(widget, table=X):
    """Assert that ``widget`` displays the curves of ``predict_product`` for every row of ``table``."""
    explainer = Explainer(predict_product, table)
    expected = explainer.ice(widget.feature, grid=widget.grid_size, anchor=widget.anchor).values
    assert_array_equal(widget.results["ice"].values, expected)
    assert_array_equal(widget.results["cp"].values, expected[widget.row])
    assert_allclose(find_mark(widget, "pdp").y, expected.mean(axis=0), atol=1e-12)
