"""The parts of Celery and kombu that workers/worker.py uses beyond their public API. Check these on an upgrade."""

import queue
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from celery import Celery, current_app
from celery.app import trace
from celery.exceptions import WorkerShutdown
from celery.worker import state
from celery.worker.consumer import Consumer, Events
from kombu import Connection
from kombu.transport import redis, virtual
from kombu.utils.scheduling import cycle_by_name

from tierwork.workers import worker


def test_the_pool_reports_a_task_that_raised_and_wakes_the_event_loop():
    pool, results, woken = worker._ThreadPool(1, app=Celery(set_as_current=False)), queue.Queue(), queue.Queue()
    pool.register_with_event_loop(SimpleNamespace(call_soon=woken.put))

    pool.apply_async(Mock(side_effect=OSError("Redis is away")), callback=results.put)

    assert results.get(timeout=30) == (False, None, 0)
    assert callable(woken.get(timeout=30))
    pool.stop()


def test_kombu_asks_only_for_the_queues_that_have_a_free_slot(monkeypatch):
    request = Mock(id="a", delivery_info={"routing_key": "low"})
    monkeypatch.setitem(current_app.conf, "tierwork_slots_per_group", 1)
    cycle = cycle_by_name("tierwork.workers.worker:QueuesWithFreeSlots")()
    cycle.update(["low", "high", "review"])

    state.task_reserved(request)
    state.task_accepted(request)
    while_busy, active = cycle.consume(3), request in state.active_requests
    state.task_ready(request)

    assert (while_busy, active) == (["review"], True)
    assert cycle.consume(3) == ["low", "high", "review"]
    assert "queue_order_strategy" in redis.Channel.from_transport_options


def test_celery_leaves_buffered_events_for_the_consumer_to_flush():
    consumer = Mock()
    Events(consumer).start(consumer)
    dispatcher = consumer.app.events.Dispatcher

    worker._Consumer.send_events(consumer)

    assert dispatcher.call_args.kwargs["on_send_buffered"] is consumer.on_send_event_buffered
    assert {"on_send_event_buffered", "shutdown"} <= set(vars(Consumer))
    dispatcher.return_value.flush.assert_called_with()


def test_a_should_stop_of_zero_ends_the_consumer(monkeypatch):
    monkeypatch.setattr(state, "should_stop", 0)

    with pytest.raises(WorkerShutdown):
        state.maybe_shutdown()


@pytest.mark.parametrize("restore", [True, False])
def test_do_restore_decides_whether_a_closing_channel_requeues(monkeypatch, restore):
    monkeypatch.setattr(virtual.Channel, "do_restore", restore)
    monkeypatch.setattr(virtual.QoS, "restore_unacked", requeue := Mock(return_value=[]))
    with Connection("memory://") as connection:
        channel = virtual.Channel(connection.transport)
        channel.qos.append(Mock(), "tag")
        channel.qos.restore_unacked_once()

    assert requeue.called == restore
    assert "do_restore" not in vars(redis.Channel)


def test_the_warning_that_the_worker_silences_still_has_these_words():
    task = SimpleNamespace(backend=SimpleNamespace(prepare_exception=lambda error, serializer: error))
    try:
        raise OSError("Redis is away")
    except OSError as error:
        with pytest.warns(RuntimeWarning, match="^Exception raised outside body"):
            trace.report_internal_error(task, error)
