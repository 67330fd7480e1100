"""Polls and visits are sent when they are due, and only one worker has each at a time."""

import pytest
from sqlalchemy import event

from tierwork.orchestrator.engine import forge_queue, tickets
from tierwork.orchestrator.engine.fencing import Interrupted
from tierwork.orchestrator.engine.forge_queue import LEASE_SECONDS, RESEND_SECONDS
from tierwork.orchestrator.model.ticket import Order, TicketState
from tierwork.orchestrator.store import ticket_list
from tierwork.orchestrator.store.tables import Ticket

ORDER = Order(by="wen", at=0)


def sent(records, *, resend=False):
    return [due.ticket for due in forge_queue.mark_sent(records.store, ["shop"], resend=resend)]


@pytest.fixture
def hold(records):
    tickets.open_labelled(records.store, "shop", 1, ORDER, 7)
    return forge_queue.claim(records.store, Ticket, *sent(records), "first")


def test_a_label_that_two_polls_see_opens_one_ticket_and_a_lost_message_is_sent_again(records):
    for _ in range(2):
        tickets.open_labelled(records.store, "shop", 1, ORDER, 7)
    (id,) = sent(records)
    assert sent(records, resend=True) == []

    records.now += RESEND_SECONDS + 1

    assert sent(records) == []
    assert sent(records, resend=True) == [id]


def test_a_worker_whose_lease_ran_out_changes_nothing(records, hold):
    assert not forge_queue.claim(records.store, Ticket, hold.row.id, "second")

    records.now += LEASE_SECONDS + 1
    assert forge_queue.claim(records.store, Ticket, *sent(records), "second")

    with pytest.raises(Interrupted):
        hold.save(title="Too late")


def test_a_change_during_a_visit_brings_another(records, hold):
    tickets.wake_changed(records.store, "shop", [1], [])
    assert sent(records) == []

    forge_queue.release(hold, 3600)

    assert sent(records) == [hold.row.id]


def test_finished_tickets_cost_a_poll_nothing(records, hold):
    if not records.store.is_sqlite:
        pytest.skip("only SQLite counts its steps")
    steps = []
    event.listen(records.store.engine, "checkout", lambda db, *_: db.set_progress_handler(lambda: steps.append(1), 1))

    def cost():
        steps.clear()
        forge_queue.has_unsent(records.store, ["shop"], resend=True)
        tickets.wake_changed(records.store, "shop", [1], [2])
        tickets.has_turn(records.store, hold.row, 3)
        ticket_list.with_open_pull_request(records.store, "shop")
        hold.save()
        return len(steps)

    ended = {"state": TicketState.MERGED, "lease": None, "due_at": None}
    rows = [hold.row.as_new(id=str(number), issue=number, pull_number=number, **ended) for number in range(10, 1010)]
    few = cost()
    records.store.run(lambda tx: tx.add_all(rows), write=True)

    assert cost() < 1.2 * few
