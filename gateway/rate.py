"""The limit on calls per user."""

import math
import time
from functools import cache

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from limits import RateLimitItem, parse
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from config.errors import RateLimited


@cache
def limiter(rate: str) -> tuple[FixedWindowRateLimiter, RateLimitItem]:
    try:
        return FixedWindowRateLimiter(MemoryStorage()), parse(rate)
    except ValueError:
        raise ImproperlyConfigured(f"RATE_LIMIT must look like 600/minute, not {rate!r}.") from None


def count_call(user_id: str) -> None:
    strategy, limit = limiter(settings.RATE_LIMIT)
    if not strategy.hit(limit, user_id):
        wait = max(1, math.ceil(strategy.get_window_stats(limit, user_id).reset_time - time.time()))
        message = f"You have made too many calls. Wait {wait} seconds."
        raise RateLimited(message, details={"retry_after": wait}, reason="rate_limit")
