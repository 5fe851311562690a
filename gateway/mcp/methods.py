"""The methods that the server answers."""

from collections.abc import Callable

from mcp_types import SERVER_INFO_META_KEY

from accounts.models import TokenScope
from config.errors import ConfirmationRequired, GatewayError
from gateway import published
from gateway.callers import Caller
from gateway.mcp import confirmation, results
from gateway.mcp.protocol import MODERN_VERSIONS, Json, RpcRequest
from gateway.service import call_tool
from tools.shapes import Create, Effect, Tool

SERVER_INFO = {"name": "enterprise-gateway", "title": published.TITLE, "version": published.VERSION}
INTRODUCTION = {"capabilities": {"tools": {}}, "instructions": published.INSTRUCTIONS}
# The list is one person's, and a grant may go at any moment.
CACHE_HINTS = {"ttlMs": 0, "cacheScope": "private"}


def initialize(caller: Caller, request: RpcRequest) -> Json:
    return {"protocolVersion": request.version, "serverInfo": SERVER_INFO, **INTRODUCTION}


def discover(caller: Caller, request: RpcRequest) -> Json:
    return {"supportedVersions": MODERN_VERSIONS, **INTRODUCTION, **CACHE_HINTS}


def ping(caller: Caller, request: RpcRequest) -> Json:
    return {}


def list_tools(caller: Caller, request: RpcRequest) -> Json:
    tools = [_described(tool) for tool in caller.policy.tools]
    return {"tools": tools, **(CACHE_HINTS if request.is_modern else {})}


def _described(tool: Tool) -> Json:
    only_reads = tool.effect is Effect.READ
    return {
        "name": tool.published_name,
        "title": tool.display_name,
        "description": tool.description,
        "inputSchema": tool.input_schema,
        "annotations": {
            "readOnlyHint": only_reads,
            "destructiveHint": not only_reads and not isinstance(tool.shape, Create),
            "idempotentHint": only_reads,
            "openWorldHint": tool.effect is Effect.EXTERNAL,
        },
    }


def call(caller: Caller, request: RpcRequest) -> Json:
    try:
        return _call_or_confirm(caller, request)
    except GatewayError as error:
        # A client takes HTTP 403 as a reason to sign in again, which helps with a scope alone.
        if error.reason == "token_scope":
            raise
        return results.failed(error, caller.author.request_id)


def _call_or_confirm(caller: Caller, request: RpcRequest) -> Json:
    if confirmation.is_reply(request):
        return results.answered(confirmation.act_on_reply(caller, request))
    key = published.key_of(request.params["name"])
    try:
        arguments = request.params.get("arguments")
        return results.answered(call_tool(caller, key, arguments, encoded=True))
    except ConfirmationRequired as held:
        if not confirmation.can_ask(request):
            raise
        return confirmation.question(caller, request, held.details["run_id"])


METHODS: dict[str, Callable[[Caller, RpcRequest], Json]] = {
    "initialize": initialize,
    "server/discover": discover,
    "ping": ping,
    "tools/list": list_tools,
    "tools/call": call,
}


def result_of(caller: Caller, request: RpcRequest) -> Json:
    request.check(METHODS)
    # The service checks a call's scope itself, and audits the refusal.
    if request.method != "tools/call":
        caller.require_scope(TokenScope.TOOLS_CALL)
    result = METHODS[request.method](caller, request)
    if not request.is_modern:
        return result
    return {"resultType": "complete", "_meta": {SERVER_INFO_META_KEY: SERVER_INFO}, **result}
