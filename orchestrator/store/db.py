"""Connects to SQLite or PostgreSQL, brings the schema up to date, and retries while the database is away."""

import logging
import sqlite3
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection, Engine, create_engine, event, exc, inspect, make_url
from sqlalchemy.engine import ExceptionContext

from tierwork.config.errors import TierworkError

MIGRATIONS = Path(__file__).parent / "migrations"
SCHEMA = max(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
_LOCK = 0x7469_6572
_SQLITE_OUTAGES = (
    *(sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL, sqlite3.SQLITE_NOMEM),
    *(sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY),
)
# The SQLSTATE classes for connections, transaction state, logins, a missing database, rollbacks, resources, locks,
# shutdowns and I/O.
_POSTGRESQL_OUTAGES = ("08", "25", "28", "3D", "40", "53", "55", "57", "58")
_READ_ONLY_TRANSACTION = "25006"
log = logging.getLogger(__name__)
R = TypeVar("R")


def connect(database_url: str) -> Engine:
    url = make_url(database_url)
    if url.get_backend_name() == "sqlite":
        Path(url.database or "").parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The driver's own BEGIN is deferred, and a deferred writer fails at once when another got there first.
        driver = {"timeout": 20, "isolation_level": None}
        # The connection that was used last has its pages and statements at hand.
        engine = create_engine(url, connect_args=driver, pool_use_lifo=True)
        event.listen(engine, "connect", _prepare_sqlite)
        return engine
    # Behind a pooler such as PgBouncer, each transaction may get another session. So nothing may outlast its
    # transaction: no prepared statement, no setting and no lock.
    options = {"connect_timeout": 4, "tcp_user_timeout": 20_000, "prepare_threshold": None}
    try:
        engine = create_engine(url.set(drivername="postgresql+psycopg"), connect_args=options)
    except ImportError as error:
        message = "PostgreSQL needs the `postgres` extra. In Tierwork's clone, run: pipx install --force '.[postgres]'"
        raise TierworkError("database", message) from error
    event.listen(engine, "begin", _limit_idle_time)
    event.listen(engine, "handle_error", _reconnect_if_read_only)
    return engine


def address(engine: Engine) -> str:
    """Its URL, fit to be shown."""
    return engine.url.set(query={}).render_as_string(hide_password=True)


def _prepare_sqlite(connection: Any, _: object) -> None:
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=NORMAL")


def _limit_idle_time(connection: Connection) -> None:
    """Makes a worker that freezes in this transaction lose its locks."""
    connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '20s'")


def _reconnect_if_read_only(context: ExceptionContext) -> None:
    """A session can stay read-only after the database is writable again, or after its address has moved on.

    The connection is closed in the middle of its transaction, which makes PgBouncer drop its own as well.
    """
    if getattr(context.original_exception, "sqlstate", None) == _READ_ONLY_TRANSACTION:
        context.is_disconnect = True


def lock_fleet(connection: Connection) -> None:
    """Takes the one lock of the whole fleet until this transaction ends. SQLite's writers run one at a time anyway."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_LOCK})")


def run_plainly(connection: Connection) -> None:
    """For a transaction that reads tens of thousands of rows. PostgreSQL would spend more on speeding it up."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0")


def migrate(engine: Engine) -> None:
    """Safe to run from many processes at once. Refuses a schema from a later release."""
    with engine.connect() as connection:
        if _is_current(connection):
            return
    from alembic import command, config  # slow to import, and rarely needed

    with engine.begin() as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        lock_fleet(connection)
        alembic = config.Config(attributes={"connection": connection})
        alembic.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(alembic, "head")


def _is_current(connection: Connection) -> bool:
    if not inspect(connection).has_table("alembic_version"):
        return False
    found = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() or ""
    if found > SCHEMA:
        raise TierworkError(
            "newer-schema",
            f"The database has schema {found}, newer than this Tierwork's {SCHEMA}. Upgrade Tierwork here.",
        )
    return found == SCHEMA


def retry_during_outage(engine: Engine, retry_seconds: Callable[[], float], action: Callable[[], R]) -> R:
    """Repeats `action` while the database is away, for up to `retry_seconds` seconds, which may change meanwhile."""
    started, next_warning, driver = time.monotonic(), 2, engine.dialect.loaded_dbapi
    while True:
        try:
            return action()
        except (driver.Error, exc.DBAPIError, exc.TimeoutError) as wrapped:
            error = getattr(wrapped, "orig", wrapped)
            if isinstance(error, driver.IntegrityError | driver.DataError):
                raise
            cause = str(error).strip().splitlines()[0]
            waited = time.monotonic() - started
            if waited >= retry_seconds() or not _is_outage(error):
                message = f"Cannot use the database at {address(engine)}: {cause}. Check database_url and the server."
                raise TierworkError("database", message) from error
            if waited > next_warning:
                log.warning("Waiting for the database: %s", cause)
                next_warning += 30
            time.sleep(min(0.05 + waited / 2, 0.5))


def _is_outage(error: BaseException) -> bool:
    """Whether waiting may help. It does not for a missing column or right, or for a damaged file."""
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in _SQLITE_OUTAGES
    sqlstate: str | None = getattr(error, "sqlstate", None)  # there is none if the server did not answer
    return sqlstate is None or sqlstate.startswith(_POSTGRESQL_OUTAGES)
