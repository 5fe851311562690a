"""The one family of errors that callers see. Each transport translates it in one place."""

from typing import Any, ClassVar


class GatewayError(Exception):
    """`message` and `details` go to the caller; `reason` goes only to the audit row."""

    status: ClassVar[int] = 500
    code: ClassVar[str] = "internal_error"
    is_refusal: ClassVar[bool] = False
    message = "The gateway failed. Give the request id to an administrator."

    def __init__(
        self, message: str = "", *, details: dict[str, Any] | None = None, reason: str = ""
    ) -> None:
        self.message = message or self.message
        self.details = details or {}
        self.reason = reason
        super().__init__(self.message)

    def body(self, request_id: str) -> dict[str, Any]:
        return {
            "error": {
                "code": self.code,
                "message": self.message,
                "request_id": request_id,
                "details": self.details,
            }
        }


class InvalidParams(GatewayError):
    status, code = 400, "invalid_params"


class Unauthenticated(GatewayError):
    status, code, is_refusal = 401, "unauthenticated", True
    message = "Sign in, or send a valid token as `Authorization: Bearer <token>`."


class Forbidden(GatewayError):
    status, code, is_refusal = 403, "forbidden", True
    message = "You may not do this. Ask an administrator if you need to."


class ToolDenied(Forbidden):
    code = "tool_denied"
    message = "You may not use this tool. Use one from your list, or ask an administrator for it."


class ArgumentDenied(Forbidden):
    code = "argument_denied"
    message = "You may not use this tool with these arguments. Ask an administrator for more."


class NotFound(GatewayError):
    status, code, is_refusal = 404, "not_found", True
    message = "There is no such record among those you can see. Check the id, or search for it."


class MethodNotAllowed(GatewayError):
    status, code = 405, "method_not_allowed"


class Conflict(GatewayError):
    status, code = 409, "conflict"


class ConfirmationRequired(Conflict):
    # Nothing failed: the gateway held the call back.
    code, is_refusal = "confirmation_required", True


class Outdated(Conflict):
    status, code = 412, "outdated"
    message = "This was changed after you read it, so nothing was saved. Read it again."


class TooLarge(GatewayError):
    status, code = 413, "too_large"


class UpstreamRejected(GatewayError):
    status, code = 422, "upstream_rejected"


class RateLimited(GatewayError):
    status, code, is_refusal = 429, "rate_limited", True


class UpstreamError(GatewayError):
    status, code = 502, "upstream_error"
    message = "The system behind this tool failed. Try again later, or tell an administrator."


class Unavailable(GatewayError):
    status, code = 503, "unavailable"
    message = "The gateway cannot check access right now. Try again in a minute."


class UpstreamTimeout(GatewayError):
    status, code = 504, "upstream_timeout"
    message = "The system behind this tool did not answer in time. Try again later."


class OutcomeUnknown(GatewayError):
    status, code = 504, "outcome_unknown"
    message = (
        "The request was sent, but no clear answer came back, so it may have taken effect. "
        "Check before you try again."
    )
