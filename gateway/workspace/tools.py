"""The pages "My tools" and "Try a tool"."""

import secrets
import shlex
from itertools import groupby
from operator import attrgetter
from typing import Any

import orjson
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_safe

from config.errors import GatewayError, InvalidParams, ToolDenied
from gateway.callers import Caller
from gateway.service import call_tool
from gateway.workspace.inputs import arguments_of, inputs_of
from gateway.workspace.pages import page
from tools.registry import registry
from tools.shapes import Effect, Tool


def is_waiting(caller: Caller) -> bool:
    """Whether no admin has given this person anything yet."""
    return not caller.policy.roles and not caller.policy.tools


def _needs_approval(caller: Caller, tool: Tool) -> bool:
    return caller.policy.rulebook.tools[tool.key].requires_confirmation


@require_safe
@page
def my_tools(request: HttpRequest, caller: Caller) -> HttpResponse:
    if is_waiting(caller):
        return render(request, "workspace/waiting.html")
    systems = [
        (registry().systems[key], [(t, _needs_approval(caller, t)) for t in tools])
        for key, tools in groupby(caller.policy.tools, attrgetter("system"))
    ]
    return render(request, "workspace/tools.html", {"systems": systems})


@require_http_methods(["GET", "HEAD", "POST"])
@page
def try_tool(request: HttpRequest, caller: Caller, key: str) -> HttpResponse:
    """GET only fills the form in. Arguments and cursors run by POST, so no log holds them."""
    sent = request.POST if request.method == "POST" else request.GET
    typed = {name: str(sent[name]) for name in sent if name != "csrfmiddlewaretoken"}
    form_id = typed.pop("form-id", None)
    tool = next((tool for tool in caller.policy.tools if tool.key == key), None)
    if tool is None:
        if request.method == "POST":
            # The service refuses it, and audits that as on any other route.
            call_tool(caller, key, typed)
        raise ToolDenied
    needs_approval = _needs_approval(caller, tool)
    context: dict[str, Any] = {
        "tool": tool,
        "system": registry().systems[tool.system],
        "needs_approval": needs_approval,
        # So that a form sent twice writes once. Repeats that need approval share one run anyway.
        "form_id": "" if tool.effect is Effect.READ or needs_approval else secrets.token_hex(16),
        "inputs": inputs_of(tool.input_schema, typed),
    }
    status = 200
    if request.method == "POST":
        arguments = arguments_of(tool.input_schema, typed)
        context["curl"] = _curl_line(caller, key, arguments)
        try:
            context["answer"] = call_tool(caller, key, arguments, idempotency_key=form_id)
        except GatewayError as error:
            context["error"], status = error, error.status
            if isinstance(error, InvalidParams):
                context["wrong"] = [
                    one.name for one in context["inputs"] if one.name in error.details
                ]
    return render(request, "workspace/tool.html", context, status=status)


def _curl_line(caller: Caller, key: str, arguments: dict[str, Any]) -> str:
    as_demo_user = shlex.quote(f"X-Dev-User: {caller}")
    credential = as_demo_user if settings.DEMO else '"Authorization: Bearer $GATEWAY_TOKEN"'
    try:
        body = orjson.dumps({"tool": key, "params": arguments}).decode()
    except orjson.JSONEncodeError:
        return ""
    return (
        f"curl {shlex.quote(f'{settings.PUBLIC_URL}/api/tools/call')} \\\n"
        f"  -H {credential} \\\n  -H 'Content-Type: application/json' \\\n  -d {shlex.quote(body)}"
    )
