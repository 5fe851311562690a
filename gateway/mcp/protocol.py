"""JSON-RPC messages in MCP's two eras.

Legacy revisions open with `initialize`. Modern ones state their version and the client's
capabilities on every request, and repeat what a proxy would route by in headers.
"""

import base64
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mcp_types import (
    CLIENT_CAPABILITIES_META_KEY,
    DEFAULT_NEGOTIATED_VERSION,
    PROTOCOL_VERSION_META_KEY,
    jsonrpc,
)
from mcp_types.methods import CLIENT_REQUESTS, validate_client_request
from mcp_types.version import LATEST_HANDSHAKE_VERSION
from pydantic import ValidationError

LEGACY_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26")
MODERN_VERSIONS = ("2026-07-28",)
BATCHING_VERSION = "2025-03-26"

Json = dict[str, Any]


class ProtocolError(Exception):
    def __init__(self, code: int, message: str, *, status: int = 400, data: object = None) -> None:
        super().__init__(message)
        self.code, self.message, self.status, self.data = code, message, status, data

    def reply(self, message: object) -> Json:
        error = {"code": self.code, "message": self.message}
        if self.data is not None:
            error["data"] = self.data
        return {"jsonrpc": "2.0", "id": _id_of(message), "error": error}


@dataclass(frozen=True, slots=True)
class RpcRequest:
    id: str | int
    method: str
    params: Json
    version: str

    @property
    def is_modern(self) -> bool:
        return self.version in MODERN_VERSIONS

    def check(self, methods: Mapping[str, object]) -> None:
        """Refuse a method that is not served in this revision, and params of the wrong shape."""
        # To a legacy client, an HTTP error speaks of its session and not of the request.
        if self.method not in methods or (self.method, self.version) not in CLIENT_REQUESTS:
            status = 404 if self.is_modern else 200
            raise ProtocolError(jsonrpc.METHOD_NOT_FOUND, "There is no such method.", status=status)
        try:
            validate_client_request(self.method, self.version, self.params)
        except ValidationError as error:
            problem = error.errors(include_input=False, include_url=False)[0]
            place = ".".join(map(str, problem["loc"]))[:100]
            status = 400 if self.is_modern else 200
            raise ProtocolError(
                jsonrpc.INVALID_PARAMS, f"`{place}`: {problem['msg']}.", status=status
            ) from None


def header_version(headers: Mapping[str, Any]) -> str:
    return str(headers.get("HTTP_MCP_PROTOCOL_VERSION", DEFAULT_NEGOTIATED_VERSION))


def read_request(message: object, headers: Mapping[str, Any]) -> RpcRequest | None:
    """None for a notification, which needs no answer. `headers` are WSGI's."""
    if (
        not isinstance(message, dict)
        or message.get("jsonrpc") != "2.0"
        or not isinstance(method := message.get("method"), str)
        or not isinstance(params := message.get("params", {}), dict)
        or ("id" in message and _id_of(message) is None)
    ):
        raise ProtocolError(jsonrpc.INVALID_REQUEST, "Send one JSON-RPC 2.0 request.")
    if "id" not in message:
        return None
    version, meta = header_version(headers), params.get("_meta")
    if version in MODERN_VERSIONS or (isinstance(meta, dict) and PROTOCOL_VERSION_META_KEY in meta):
        return RpcRequest(message["id"], method, params, _modern_version(method, params, headers))
    if method == "initialize":
        asked = params.get("protocolVersion")
        version = asked if asked in LEGACY_VERSIONS else LATEST_HANDSHAKE_VERSION
    elif version not in LEGACY_VERSIONS:
        raise _unsupported(version, MODERN_VERSIONS + LEGACY_VERSIONS)
    return RpcRequest(message["id"], method, params, version)


def _modern_version(method: str, params: Json, headers: Mapping[str, Any]) -> str:
    meta, keys = params.get("_meta"), (PROTOCOL_VERSION_META_KEY, CLIENT_CAPABILITIES_META_KEY)
    if not isinstance(meta, dict) or not all(key in meta for key in keys):
        raise ProtocolError(jsonrpc.INVALID_PARAMS, f"`_meta` must hold {' and '.join(keys)}.")
    version = meta[PROTOCOL_VERSION_META_KEY]
    repeated = {
        "MCP-Protocol-Version": (headers.get("HTTP_MCP_PROTOCOL_VERSION"), version),
        "Mcp-Method": (headers.get("HTTP_MCP_METHOD"), method),
    }
    if method == "tools/call" and "name" in params:
        repeated["Mcp-Name"] = _decoded(headers.get("HTTP_MCP_NAME")), params["name"]
    for header, (sent, in_body) in repeated.items():
        if sent is None or sent != in_body:
            message = f"Send the header {header}, with the value that the body has."
            raise ProtocolError(jsonrpc.HEADER_MISMATCH, message)
    if version not in MODERN_VERSIONS:
        raise _unsupported(version, MODERN_VERSIONS)
    return str(version)


def _decoded(header: str | None) -> str | None:
    if not header or not (header.startswith("=?base64?") and header.endswith("?=")):
        return header
    with suppress(ValueError):
        return base64.b64decode(header[len("=?base64?") : -len("?=")], validate=True).decode()
    return None


def _unsupported(version: str, supported: tuple[str, ...]) -> ProtocolError:
    return ProtocolError(
        jsonrpc.UNSUPPORTED_PROTOCOL_VERSION,
        "This protocol version is not supported.",
        data={"supported": supported, "requested": version},
    )


def _id_of(message: object) -> str | int | None:
    given = message.get("id") if isinstance(message, dict) else None
    return given if type(given) in (str, int) else None
