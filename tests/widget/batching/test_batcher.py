"""The messages that reach a page, before and after it reports that it can apply batches."""

import pytest

from effect_widgets.widget.hosts import IS_IPYWIDGETS_7
from tests.support.widgets import find_control, find_mark, get_open_widget_ids
from tests.widget.helpers import X

pytestmark = pytest.mark.skipif(IS_IPYWIDGETS_7, reason="ipywidgets 7 keeps separate messages.")


@pytest.fixture
def widget(make_widget):
    """Return a widget that a page displays."""
    widget = make_widget(lambda table: table.a * table.b, X)
    widget._repr_mimebundle_()
    widget._view_count = 1
    return widget.wait()


@pytest.fixture
def messages(widget, monkeypatch):
    """Return a list of the comm ID, data and buffers of each message that is sent."""
    messages = []

    def record_message(comm, data=None, metadata=None, buffers=None):
        messages.append((comm.comm_id, data, buffers))

    monkeypatch.setattr(type(widget.comm), "send", record_message)
    return messages


def report_ready(widget):
    widget._handle_custom_msg({"event": "receiver_ready"}, [])


def list_methods(messages):
    return {data["method"] for _, data, _ in messages}


def list_batched_states(message):
    """Return the model ID and state of each update in a batch, with its buffers in their places."""
    from ipywidgets.widgets.widget import _put_buffers

    _, data, buffers = message
    remaining_buffers = iter(buffers)
    for _, update in data["content"]["updates"]:
        _put_buffers(update["state"], update["buffer_paths"], remaining_buffers)
    return [(model_id, update["state"]) for model_id, update in data["content"]["updates"]]


def test_step_is_one_message_with_controls_and_marks(widget, messages, monkeypatch):
    submit_job = widget._scheduler.submit_job
    monkeypatch.setattr(widget._scheduler, "submit_job", lambda target, budget, _: submit_job(target, budget, 60))
    report_ready(widget)
    widget.feature = "b"
    states = dict(list_batched_states(messages[0]))
    pdp = find_mark(widget, "pdp")
    assert states[find_control(widget, "Feature").model_id] == {"index": 1}
    assert bytes(states[pdp.model_id]["y"]["value"]) == pdp.y.tobytes()
    assert list_methods(messages) == {"custom"}


def test_page_without_receiver_gets_separate_messages(widget, messages):
    widget.row = 3
    widget.wait()
    assert list_methods(messages) == {"update"}


def test_fetch_of_state_stops_batches_until_page_is_ready(widget, messages):
    report_ready(widget)
    widget._batcher._receiver.get_state()
    widget.row = 3
    widget.wait()
    assert list_methods(messages) == {"update"}
    messages.clear()
    report_ready(widget)
    widget.row = 4
    widget.wait()
    assert list_methods(messages) == {"custom"}


def test_page_that_is_ready_late_receives_missed_updates(widget, messages):
    report_ready(widget)
    widget.row = 3
    widget.wait()
    messages.clear()
    report_ready(widget)
    assert dict(list_batched_states(messages[0]))[find_control(widget, "Row").model_id]["value"] == 3


def test_echo_is_not_batched(widget, messages):
    report_ready(widget)
    slider = find_control(widget, "Row")
    slider.set_state({"value": 5})
    comm_id, data, _ = messages[0]
    assert (comm_id, data["method"]) == (slider.model_id, "echo_update")


def test_close_closes_receiver(widget):
    receiver = widget._batcher._receiver
    model_ids = {receiver.model_id, receiver.layout.model_id}
    widget.close()
    assert not model_ids & get_open_widget_ids()
