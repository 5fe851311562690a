"""The FastMCP server. It runs in that peer's environment, so it imports nothing of ours."""

import os

import httpx2
from fastmcp import FastMCP  # type: ignore[import-not-found]
from fastmcp.server.auth.providers.jwt import JWTVerifier  # type: ignore[import-not-found]
from starlette.requests import Request
from starlette.responses import Response

OPERATION = {
    "operationId": os.environ["TOOL"],
    "parameters": [{"name": "page_size", "in": "query", "schema": {"type": "integer"}}],
    "responses": {"200": {"description": "A page of customers"}},
}

server = FastMCP.from_openapi(
    {
        "openapi": "3.1.0",
        "info": {"title": "CRM", "version": "1"},
        "paths": {os.environ["UPSTREAM_PATH"]: {"get": OPERATION}},
    },
    client=httpx2.AsyncClient(
        base_url=os.environ["UPSTREAM_URL"],
        headers={"X-Api-Key": os.environ["UPSTREAM_KEY"]},
        # The default of 100 would queue callers if most of them landed on one worker.
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=128),
        timeout=30,
    ),
    auth=JWTVerifier(
        jwks_uri=os.environ["JWKS_URL"],
        issuer=os.environ["ISSUER"],
        audience=os.environ["AUDIENCE"],
    ),
    validate_output=False,
)


async def health(request: Request) -> Response:
    return Response()


server.custom_route("/health", methods=["GET"])(health)
app = server.http_app(stateless_http=True, json_response=True)
