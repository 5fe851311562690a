"""Turns any exception into one of the gateway's errors, and logs it without its data."""

import logging

from django.db import InterfaceError, OperationalError

from config.errors import GatewayError, Unavailable
from config.logs import places_of

logger = logging.getLogger(__name__)


def origin_of(error: BaseException) -> str:
    """The kind and place of an exception. Its text may repeat a record or a key."""
    return f"{type(error).__name__} at {' < '.join(places_of(error, 3))}"


def as_gateway_error(error: Exception) -> GatewayError:
    if isinstance(error, GatewayError):
        return error
    reason = origin_of(error)
    if isinstance(error, OperationalError | InterfaceError):
        # The driver's own class and SQLite's code tell a lock from a lost connection.
        cause = getattr(error.__cause__, "sqlite_errorname", type(error.__cause__).__name__)
        logger.error("The database is unavailable: %s", reason, extra={"cause": cause})
        return Unavailable(reason=reason)
    logger.error("A request failed: %s", reason, exc_info=error)
    return GatewayError(reason=reason)
