"""The console's sessions. They are stored so that signing out holds in every process, and after a restart."""

import secrets

from sqlalchemy import delete

from tierwork.orchestrator.store.tables import ConsoleSession
from tierwork.orchestrator.store.transactions import Tx, fleet_query, fleet_transition


@fleet_transition
def start(tx: Tx, seconds: float) -> str:
    tx.execute(delete(ConsoleSession).where(ConsoleSession.expires_at <= tx.now))
    tx.add(session := ConsoleSession(id=secrets.token_hex(16), expires_at=tx.now + seconds))
    return session.id


@fleet_query
def is_open(tx: Tx, id: str) -> bool:
    session = tx.row(ConsoleSession, id)
    return session is not None and tx.now < session.expires_at


@fleet_transition
def end(tx: Tx, id: str) -> None:
    tx.execute(delete(ConsoleSession).where(ConsoleSession.id == id))
