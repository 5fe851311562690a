from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self, cast
from urllib.parse import parse_qsl, urlsplit
from uuid import UUID, uuid4

from enterprise_gateway_client.errors import InvalidParams
from enterprise_gateway_client.shapes import Answer, Capability, Me, Row, Run, RunState, Wish
from enterprise_gateway_client.transport import Transport


class Client:
    """Acts as the token's owner. `timeout` is in seconds."""

    def __init__(self, url: str, token: str, *, timeout: float = 300) -> None:
        self._transport = Transport(url, token, timeout)
        self.tools = Tools(self._transport)
        self.copilot = Copilot(self._transport)

    def me(self) -> Me:
        return cast(Me, self._transport.send("GET", "me"))

    def capabilities(self) -> list[Capability]:
        """The tools that you can call."""
        return cast(list[Capability], self._transport.send("GET", "capabilities")["tools"])

    def close(self) -> None:
        self._transport.session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Tools:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def call(
        self,
        tool: str,
        params: Mapping[str, Any] | None = None,
        *,
        idempotency_key: str | None = None,
    ) -> Answer:
        body, key = {"tool": tool, "params": dict(params or {})}, idempotency_key or str(uuid4())
        return cast(Answer, self._transport.send("POST", "tools/call", body, key=key))

    def pages(self, tool: str, params: Mapping[str, Any] | None = None) -> Iterator[Answer]:
        """Each answer of a list, to its end. A page may be empty while more follow."""
        while True:
            answer = self.call(tool, params)
            cursor = answer["meta"].get("next_cursor")
            yield answer
            if not cursor:
                return
            params = {**(params or {}), "cursor": cursor}

    def rows(self, tool: str, params: Mapping[str, Any] | None = None) -> Iterator[Row]:
        """Each row of a list, fetched a page at a time."""
        for page in self.pages(tool, params):
            yield from page["data"] if isinstance(page["data"], list) else [page["data"]]


class Copilot:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    def create(
        self,
        request: str | Sequence[Wish],
        *,
        context: Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
    ) -> Run:
        """Plan a sentence or a list of actions. Nothing runs until `execute`."""
        body: dict[str, Any] = {"request" if isinstance(request, str) else "actions": request}
        if context:
            body["context"] = dict(context)
        key = idempotency_key or str(uuid4())
        return cast(Run, self._transport.send("POST", "copilot/runs", body, key=key))

    def get(self, run_id: str) -> Run:
        return cast(Run, self._transport.send("GET", _path_of(run_id)))

    def execute(self, run_id: str, *, confirmed: bool = False) -> Run:
        """Pass `confirmed` only once a person has seen the plan and approved it."""
        body = {"confirmed": confirmed}
        return cast(Run, self._transport.send("POST", f"{_path_of(run_id)}/execute", body))

    def cancel(self, run_id: str) -> Run:
        return cast(Run, self._transport.send("POST", f"{_path_of(run_id)}/cancel", {}))

    def list(self, *, q: str | None = None, state: RunState | None = None) -> Iterator[Run]:
        """Your runs, newest first, without their results."""
        return self._each("copilot/runs", {"q": q, "state": state})

    def history(self, *, q: str | None = None, state: RunState | None = None) -> Iterator[Run]:
        """Like `list`, but only the runs that are over."""
        return self._each("copilot/history", {"q": q, "state": state})

    def _each(self, path: str, query: Mapping[str, str | None]) -> Iterator[Run]:
        while True:
            page = self._transport.send("GET", path, query=query)
            yield from page["results"]
            if not page["next"]:
                return
            # Behind a proxy, the link's own host may not be the one that this client can reach.
            query = dict(parse_qsl(urlsplit(page["next"]).query))


def _path_of(run_id: str) -> str:
    try:
        return f"copilot/runs/{UUID(str(run_id))}"
    except ValueError:
        raise InvalidParams("A run's id is a UUID.", "invalid_params") from None
