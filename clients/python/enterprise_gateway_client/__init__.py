"""A typed client for Enterprise Gateway's tools and runs."""

from enterprise_gateway_client.client import Client
from enterprise_gateway_client.errors import (
    ConfirmationRequired,
    Conflict,
    Forbidden,
    GatewayError,
    InvalidParams,
    NoAnswer,
    NotFound,
    OutcomeUnknown,
    RateLimited,
    Unauthenticated,
    Unavailable,
    UpstreamError,
    UpstreamRejected,
)

__all__ = [
    "Client",
    "ConfirmationRequired",
    "Conflict",
    "Forbidden",
    "GatewayError",
    "InvalidParams",
    "NoAnswer",
    "NotFound",
    "OutcomeUnknown",
    "RateLimited",
    "Unauthenticated",
    "Unavailable",
    "UpstreamError",
    "UpstreamRejected",
]
