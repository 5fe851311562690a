"""One exception for each kind of refusal or failure. `code` tells the finer kinds apart."""

from typing import Any


class GatewayError(Exception):
    def __init__(
        self,
        message: str,
        code: str = "no_answer",
        status: int | None = None,
        request_id: str | None = None,
        details: dict[str, Any] | None = None,
        idempotency_key: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.status = status
        self.request_id = request_id
        self.details = details or {}
        # The key that the request carried. Sent again under it, a write is not made twice.
        self.idempotency_key = idempotency_key


class InvalidParams(GatewayError):
    """The arguments are wrong, or too large."""


class Unauthenticated(GatewayError):
    """The token is unknown, expired or revoked."""


class Forbidden(GatewayError):
    """The tool, an argument or the token's scope is not allowed."""


class NotFound(GatewayError):
    """There is no such record or run among those that the caller can see."""


class Conflict(GatewayError):
    """The run is in another state, or the idempotency key belongs to another request."""


class ConfirmationRequired(Conflict):
    """Nothing was done: a person must approve the stored run first."""

    @property
    def run_id(self) -> str:
        return str(self.details["run_id"])

    @property
    def approval_url(self) -> str:
        return str(self.details["approval_url"])


class RateLimited(GatewayError):
    @property
    def retry_after(self) -> int:
        """Seconds to wait."""
        return int(self.details["retry_after"])


class UpstreamRejected(GatewayError):
    """A business rule of the system behind the tool refused the call."""


class UpstreamError(GatewayError):
    """The system behind the tool failed, or did not answer in time."""


class Unavailable(GatewayError):
    """The gateway cannot serve the call right now."""


class OutcomeUnknown(GatewayError):
    """A write was sent upstream, and may have taken effect."""


class NoAnswer(GatewayError):
    """No answer of the gateway's came back. A write may have taken effect."""


ERROR_OF_CODE: dict[str, type[GatewayError]] = {
    "invalid_params": InvalidParams,
    "too_large": InvalidParams,
    "unauthenticated": Unauthenticated,
    "forbidden": Forbidden,
    "tool_denied": Forbidden,
    "argument_denied": Forbidden,
    "not_found": NotFound,
    "conflict": Conflict,
    "confirmation_required": ConfirmationRequired,
    "rate_limited": RateLimited,
    "upstream_rejected": UpstreamRejected,
    "upstream_error": UpstreamError,
    "upstream_timeout": UpstreamError,
    "unavailable": Unavailable,
    "outcome_unknown": OutcomeUnknown,
}
