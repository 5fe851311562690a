"""A machine token from Casdoor, for a system that takes one in place of a key."""

import threading
import time

from config.errors import UpstreamError, UpstreamTimeout
from tools.http import Client, Endpoint, Upstream

TOKEN_ROUTE = "/api/login/oauth/access_token"
RENEW_AT = 0.9
# For a token that does not say when it ends. A refusal renews it sooner.
ASSUMED_SECONDS = 300


class ClientCredentials:
    """Fetches one token at a time, and keeps it until it is nearly over or is refused."""

    def __init__(self, token_url: str, client_id: str, client_secret: str) -> None:
        self._client = Client("Casdoor", Endpoint(token_url, calls_at_once=1))
        self._grant = {
            "grant_type": "client_credentials",
            "client_id": client_id,
            "client_secret": client_secret,
        }
        self._lock = threading.Lock()
        self._header, self._renew_at = "", 0.0

    def header(self, upstream: Upstream, *, refused: str | None = None) -> str:
        if not self._lock.acquire(timeout=max(upstream.seconds_left, 0)):
            raise UpstreamTimeout(reason="waiting for a token")
        try:
            if self._header == refused or time.monotonic() >= self._renew_at:
                self._renew(upstream)
            return self._header
        finally:
            self._lock.release()

    def _renew(self, caller: Upstream) -> None:
        casdoor = Upstream(self._client, seconds=caller.seconds_left, request_id=caller.request_id)
        reply = casdoor.send("POST", "", json=self._grant, only_reads=True, expect=(400, 401))
        answer = reply.json() if reply.status == 200 else {}
        token = answer.get("access_token")
        if not (token and token.isascii() and token.isprintable()):
            raise UpstreamError(
                "Casdoor refused the gateway's client id and secret. Tell an administrator.",
                reason=f"no token, HTTP {reply.status}",
            )
        self._renew_at = time.monotonic() + (answer.get("expires_in") or ASSUMED_SECONDS) * RENEW_AT
        self._header = f"Bearer {token}"
