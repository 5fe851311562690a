"""Turns any exception into one of the gateway's errors, and logs it without its data."""

import logging
import traceback
from pathlib import Path

from django.db import InterfaceError, OperationalError

from config.errors import GatewayError, Unavailable

logger = logging.getLogger(__name__)


def origin_of(error: BaseException) -> str:
    """The kind and place of an exception. Its text may repeat a record or a key."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " < ".join(f"{Path(f.filename).name}:{f.lineno}" for f in reversed(frames))
    return f"{type(error).__name__} at {places}"


def as_gateway_error(error: Exception) -> GatewayError:
    if isinstance(error, GatewayError):
        return error
    reason = origin_of(error)
    if isinstance(error, OperationalError | InterfaceError):
        logger.error("The database is unavailable: %s", reason)
        return Unavailable(reason=reason)
    logger.error("A request failed: %s", reason)
    return GatewayError(reason=reason)
