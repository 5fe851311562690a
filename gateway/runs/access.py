"""What every operation on runs goes through first, and the audit row of its refusal."""

from collections.abc import Iterator
from contextlib import contextmanager

from config.errors import GatewayError
from gateway.callers import Caller
from gateway.rate import count_call
from gateway.trail import audited


@contextmanager
def operation(caller: Caller, name: str, *scopes: str) -> Iterator[None]:
    try:
        count_call(caller.policy.user.id)
        for scope in scopes:
            caller.require_scope(scope)
        yield
    except GatewayError as error:
        with audited(caller.author, "") as trail:
            trail.meta["operation"] = f"run_{name}"
            if "run_id" in error.details:
                trail.meta["run_id"] = error.details["run_id"]
            raise
