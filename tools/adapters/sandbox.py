"""Runs code in a Daytona sandbox that is made for one call and then deleted."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal
from urllib.parse import urlsplit

import orjson
from pydantic import Field
from pydantic_core import from_json

from config.errors import GatewayError, Unavailable, UpstreamError, UpstreamTimeout
from tools.arguments import Arguments
from tools.http import SLOT_WAIT_SECONDS, Client, Endpoint, Upstream, base_url
from tools.records import RecordType, Row, one_row, row_list
from tools.shapes import Actor, Effect, Ownerless, System, Tool

logger = logging.getLogger(__name__)

# With the deletion, a call stays inside the minute that most chat clients wait.
CALL_SECONDS = 50.0
DELETE_SECONDS = 8.0
RUN_SECONDS = 20
# What Daytona may take, beyond the program's limit, to report that it was reached.
REPORT_SECONDS = 3
POLL_SECONDS = 0.25
MAX_CHARACTERS = 20_000
# JSON spends at most 12 bytes on a character, so a cut answer always holds enough of them.
MAX_ANSWER_BYTES = 12 * MAX_CHARACTERS + 1000
LABELS = {"app": "enterprise-gateway"}
FAILED_STATES = """
    error build_failed destroying destroyed stopping stopped pausing paused archiving archived
"""

# Daytona's first tier has room for ten sandboxes.
_room = threading.Semaphore(10)


class Program(Arguments):
    code: str = Field(
        min_length=1,
        max_length=100_000,
        description="The whole program. Print whatever you want to read.",
        examples=["print(sum(range(101)))"],
    )
    language: Literal["python", "javascript", "typescript"] = Field(
        "python", description="The language of `code`."
    )


def connect(settings: Mapping[str, str]) -> Endpoint | None:
    if "DAYTONA_API_KEY" not in settings:
        return None
    address = settings.get("DAYTONA_API_URL", "https://app.daytona.io")
    url = base_url(address, "/api", setting="DAYTONA_API_URL")
    toolbox = settings.get("DAYTONA_TOOLBOX_URL", url.replace("://", "://proxy.", 1))
    options = {
        "toolbox": base_url(toolbox, setting="DAYTONA_TOOLBOX_URL"),
        "snapshot": settings.get("DAYTONA_SNAPSHOT", ""),
        "target": settings.get("DAYTONA_TARGET", ""),
    }
    headers = {"Authorization": f"Bearer {settings['DAYTONA_API_KEY']}"}
    return Endpoint(url, headers, options=options)


def run_program(upstream: Upstream, program: Program, actor: Actor) -> Row:
    if not _room.acquire(timeout=SLOT_WAIT_SECONDS):
        raise Unavailable("Every sandbox is in use. Try again shortly.", reason="no room")
    # Named here, so that it can be deleted even if the answer to its creation is lost.
    name = f"gateway-{uuid.uuid4().hex}"
    try:
        return execute(upstream, start(upstream, name), program)
    finally:
        try:
            if upstream.has_written:
                delete(upstream, name)
        finally:
            _room.release()


def start(upstream: Upstream, name: str) -> Row:
    options = upstream.client.endpoint.options
    body = {
        "name": name,
        "labels": LABELS,
        "networkBlockAll": True,
        "public": False,
        # If this process dies, Daytona removes the sandbox by itself.
        "autoStopInterval": 5,
        "autoDeleteInterval": 0,
        "ttlMinutes": 10,
        **{option: options[option] for option in ("snapshot", "target") if options[option]},
    }
    sandbox, pause = one_row(upstream.send("POST", "/sandbox", json=body).json()), 0.0
    while (state := sandbox["state"]) != "started" and has_time_to_run(upstream):
        if state in FAILED_STATES.split():
            message = "The sandbox failed to start, so the code was not run. Try again."
            raise UpstreamError(message, reason=f"sandbox {state}")
        time.sleep(pause)
        sandbox, pause = one_row(upstream.get("/sandbox/{}", name)), POLL_SECONDS
    if not has_time_to_run(upstream):
        message = "The sandbox did not start in time, so the code was not run. Try again."
        raise UpstreamTimeout(message, reason="slow start")
    if sandbox.get("networkBlockAll") is not True:
        message = "The sandbox's network is open, so the code was not run. Tell an administrator."
        raise UpstreamError(message, reason="network not blocked")
    return sandbox


def has_time_to_run(upstream: Upstream) -> bool:
    return upstream.seconds_left > REPORT_SECONDS + 1


def execute(upstream: Upstream, sandbox: Row, program: Program) -> Row:
    seconds = max(1, min(RUN_SECONDS, int(upstream.seconds_left) - REPORT_SECONDS))
    url = toolbox_url(upstream.client.endpoint, sandbox)
    with apart(upstream, url, seconds + REPORT_SECONDS) as toolbox:
        reply = toolbox.send(
            "POST",
            "/{}/process/code-run",
            sandbox["id"],
            json={"code": program.code, "language": program.language, "timeout": seconds},
            expect=(408,),
            max_bytes=MAX_ANSWER_BYTES,
            truncate=True,
        )
    if reply.status == 408:
        return {"exitCode": None, "result": "", "truncated": False, "timedOut": True}
    # The cut may fall inside a character.
    answer = from_json(reply.body.decode(errors="ignore"), allow_partial="trailing-strings")
    output = answer["result"]
    return {
        "exitCode": answer.get("exitCode"),
        "result": output[:MAX_CHARACTERS],
        "truncated": len(output) > MAX_CHARACTERS,
        "timedOut": False,
    }


def toolbox_url(endpoint: Endpoint, sandbox: Row) -> str:
    """The key is sent to this address, so the upstream's word for it is not enough."""
    named = urlsplit(sandbox["toolboxProxyUrl"])
    for known in map(urlsplit, (endpoint.url, endpoint.options["toolbox"])):
        if (named.scheme, named.netloc.lower()) == (known.scheme, known.netloc.lower()):
            return f"{known.scheme}://{known.netloc}{named.path.rstrip('/')}"
    raise UpstreamError(
        "The sandbox has an unknown address, so the code was not run. "
        "Ask an administrator to set DAYTONA_TOOLBOX_URL.",
        reason="unknown toolbox",
    )


def delete(upstream: Upstream, name: str) -> None:
    with apart(upstream, upstream.client.endpoint.url, DELETE_SECONDS) as daytona:
        try:
            # Deleting twice does no harm. 409 means that the sandbox is still changing state.
            while (
                daytona.send("DELETE", "/sandbox/{}", name, only_reads=True, expect=(404, 409))
            ).status == 409:
                time.sleep(POLL_SECONDS)
        except GatewayError as error:
            logger.warning("Sandbox %s is left for Daytona to expire: %s", name, error.reason)


@contextmanager
def apart(upstream: Upstream, url: str, seconds: float) -> Iterator[Upstream]:
    """The same key on a connection of its own, free of the call's deadline and of the breaker."""
    client = Client("sandbox", Endpoint(url, upstream.client.endpoint.headers, calls_at_once=1))
    with client.pool:
        yield Upstream(client, seconds=seconds, request_id=upstream.request_id)


def check(upstream: Upstream) -> Iterator[str]:
    found = upstream.get("/sandbox", query={"labels": orjson.dumps(LABELS).decode()})
    if count := len(row_list(found["items"])):
        yield f"{count} of the gateway's sandboxes exist now. Delete any older than ten minutes."
    yield "No sandbox was made, so `write:sandboxes` and `delete:sandboxes` were not tried."


RUN = Tool(
    key="sandbox.run",
    display_name="Run code",
    description=(
        "Run a short program in a fresh sandbox and get what it prints, errors included. Use it "
        f"to calculate or to try a snippet. It has no network and at most {RUN_SECONDS} seconds, "
        "and keeps nothing between calls. The code leaves the company: put no credentials in it."
    ),
    arguments=Program,
    effect=Effect.EXTERNAL,
    shape=Ownerless(
        returns=RecordType(name="run", fields=("exitCode", "result", "truncated", "timedOut")),
        run=run_program,
    ),
    seconds=CALL_SECONDS,
)

SYSTEM = System(
    key="sandbox",
    display_name="Code sandbox",
    category="code",
    tools=(RUN,),
    connect=connect,
    settings=("DAYTONA_API_KEY",),
    check=check,
)
