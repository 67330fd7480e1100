"""The receipts of the console's forms, by which a form that is sent twice acts once, on any of its servers."""

from sqlalchemy import delete

from tierwork.orchestrator.store.db import lock_fleet
from tierwork.orchestrator.store.tables import Receipt
from tierwork.orchestrator.store.transactions import Tx, fleet_query, fleet_transition

KEPT_SECONDS = 7 * 86_400


@fleet_transition
def claim(tx: Tx, key: str) -> Receipt | None:
    """The receipt that this form has already. If there is none, it is the caller's to carry out."""
    lock_fleet(tx.connection())
    tx.execute(delete(Receipt).where(Receipt.at < tx.now - KEPT_SECONDS))
    if not (earlier := tx.row(Receipt, key)):
        tx.add(Receipt(key=key, at=tx.now))
    return earlier


@fleet_transition
def release(tx: Tx, key: str) -> None:
    tx.execute(delete(Receipt).where(Receipt.key == key))


@fleet_transition
def save(tx: Tx, receipt: Receipt) -> None:
    tx.merge(receipt.as_new(at=tx.now))


@fleet_query
def find(tx: Tx, key: str) -> Receipt | None:
    return tx.row(Receipt, key)
