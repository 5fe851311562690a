"""Asks the person to approve a held call in their chat client's own dialog (elicitation).

The client repeats the call with the person's choice and the signed state that came with the
question. A model writes only a call's name and arguments, so it can supply neither.
"""

from hashlib import sha256

import orjson
from django.core import signing
from mcp_types import CLIENT_CAPABILITIES_META_KEY

from config.errors import ConfirmationRequired, Conflict, InvalidParams
from gateway.callers import Caller
from gateway.mcp.protocol import Json, RpcRequest
from gateway.runs.execution import cancel_run, execute_held_call
from gateway.runs.models import PLAN_LIFETIME, RunState
from gateway.runs.reading import read_held_call
from gateway.service import Answer, refuse_call

QUESTION = "approval"


def can_ask(request: RpcRequest) -> bool:
    """The legacy form needs an open stream. A client that names no mode has forms."""
    if not request.is_modern:
        return False
    modes = request.params["_meta"][CLIENT_CAPABILITIES_META_KEY].get("elicitation")
    return modes is not None and ("form" in modes or not modes)


def question(caller: Caller, request: RpcRequest, run_id: str) -> Json:
    [action] = read_held_call(caller, run_id)["actions"]
    on_record = f" ({action['record']})" if action["record"] else ""
    lines = [f"Approve this? {action['display_name']}{on_record}", ""]
    lines += [f"{name}: {orjson.dumps(value).decode()}" for name, value in action["params"].items()]
    form = {
        "mode": "form",
        "message": "\n".join(map(_visible, lines)),
        "requestedSchema": {"type": "object", "properties": {}},
    }
    return {
        "resultType": "input_required",
        "inputRequests": {QUESTION: {"method": "elicitation/create", "params": form}},
        "requestState": _signer(caller, request).sign(run_id),
    }


def _visible(line: str) -> str:
    """Line breaks and direction marks in a value must not pass for other lines, or hide text."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def is_reply(request: RpcRequest) -> bool:
    return request.is_modern and QUESTION in (request.params.get("inputResponses") or ())


def act_on_reply(caller: Caller, request: RpcRequest) -> Answer:
    try:
        state = request.params.get("requestState") or ""
        run_id = _signer(caller, request).unsign(state, PLAN_LIFETIME)
    except signing.BadSignature:
        message = "This approval has expired or is for another call, so nothing was done."
        refuse_call(caller, InvalidParams(message, reason="request_state"))
    choice = request.params["inputResponses"][QUESTION].get("action")
    if choice == "accept":
        return execute_held_call(caller, run_id)
    if choice == "decline":
        cancel_run(caller, run_id)
        raise Conflict(
            "The user declined, so nothing was done. Do not call again unless they ask.",
            details={"run_id": run_id, "state": RunState.CANCELLED},
        )
    run = read_held_call(caller, run_id)
    if run["state"] != RunState.PLAN_READY:
        details = {"run_id": run_id, "state": run["state"]}
        raise Conflict(f"This call no longer waits: it is {run['state']}.", details=details)
    raise ConfirmationRequired(
        "The user closed the dialog, so nothing has been done. They can still approve this at "
        f"{run['approval_url']}. Do not call again.",
        details={"run_id": run_id, "approval_url": run["approval_url"]},
    )


def _signer(caller: Caller, request: RpcRequest) -> signing.TimestampSigner:
    """Its signatures hold for one user's call of one tool, with one set of arguments."""
    call = [caller.author.user_id, request.params["name"], request.params.get("arguments") or {}]
    digest = sha256(orjson.dumps(call, option=orjson.OPT_SORT_KEYS)).hexdigest()
    return signing.TimestampSigner(salt=f"mcp-approval:{digest}")
