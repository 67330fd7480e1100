"""Tells a database that is away from one that refuses, and waits for the first."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import Engine, exc

from tierwork.config.errors import TierworkError
from tierwork.orchestrator.store.db import address

log = logging.getLogger(__name__)
R = TypeVar("R")


def sit_out(engine: Engine, patience: Callable[[], float], action: Callable[[], R]) -> R:
    """Repeats `action` while the database is away, for up to `patience` seconds, which may change meanwhile."""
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
            if waited >= patience() or isinstance(error, driver.ProgrammingError):  # such as a missing right
                message = f"Cannot use the database at {address(engine)}: {cause}. Check database_url and the server."
                raise TierworkError("database", message) from error
            if waited > next_warning:
                log.warning("Waiting for the database: %s", cause)
                next_warning += 30
            time.sleep(min(0.05 + waited / 2, 0.5))
