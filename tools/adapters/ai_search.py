"""Web search, by Serper or Jina."""

from collections.abc import Mapping

from pydantic import Field

from config.errors import UpstreamError
from tools.adapters.hits import UNTRUSTED, plain_hit
from tools.arguments import Arguments, Line
from tools.http import Endpoint, Reply, Upstream, base_url
from tools.records import RecordType, Row, at, row_list
from tools.shapes import Actor, Effect, Ownerless, System, Tool

# Both services charge the same for any number of hits up to this.
MOST_HITS = 10
NAMES = {
    "title": ("title",),
    "url": ("link", "url"),
    "snippet": ("snippet", "description"),
    "date": ("date",),
}


class WebQuery(Arguments):
    query: Line = Field(
        description="What to search for, as typed into a search engine.",
        examples=["AWS us-east-1 outage"],
    )
    count: int = Field(5, ge=1, le=MOST_HITS, description="The most results to return.")


def connect(settings: Mapping[str, str]) -> Endpoint | None:
    def address(setting: str, default: str) -> str:
        return base_url(settings.get(setting, default), "/search", setting=setting)

    if key := settings.get("SERPER_API_KEY"):
        url = address("SERPER_API_URL", "https://google.serper.dev")
        return Endpoint(url, {"X-API-KEY": key}, options={"engine": "serper"})
    if key := settings.get("JINA_API_KEY"):
        # Without the second header Jina also fetches every page that it finds.
        headers = {"Authorization": f"Bearer {key}", "X-Respond-With": "no-content"}
        url = address("JINA_API_URL", "https://s.jina.ai")
        return Endpoint(url, headers, options={"engine": "jina"})
    return None


def ask(upstream: Upstream, body: Row) -> Reply:
    reply = upstream.send("POST", "", json=body, only_reads=True, expect=(400, 402, 422))
    if reply.status == 402 or (reply.status == 400 and b"Not enough credits" in reply.body):
        message = "The web search account is out of credit. Ask an administrator to top it up."
        raise UpstreamError(message, reason="no credit")
    return reply


def search(upstream: Upstream, arguments: WebQuery, actor: Actor) -> list[Row]:
    reply = ask(upstream, {"q": arguments.query, "num": MOST_HITS})
    answer = reply.json()
    if reply.status == 422 and answer["message"].startswith("No search results"):
        return []
    if reply.status >= 400:
        raise UpstreamError(reason=f"HTTP {reply.status}")
    if upstream.client.endpoint.options["engine"] == "jina":
        hits = answer["data"]
    else:
        hits = answer.get("organic", []) if "searchParameters" in answer else answer["organic"]
    return [plain_hit(hit, NAMES) for hit in row_list(hits)[: arguments.count]]


def check(upstream: Upstream) -> list[str]:
    ask(upstream, {})
    return ["To spend no credit, the request held no query. Only a search proves the key in full."]


SEARCH = Tool(
    key="ai_search.web",
    display_name="Search the web",
    description=(
        "Search the public web for news and outside facts. The query leaves the company, so put "
        f"no customer data or credentials in it. {UNTRUSTED}"
    ),
    arguments=WebQuery,
    effect=Effect.EXTERNAL,
    shape=Ownerless(returns=RecordType(name="hit", fields=tuple(NAMES), key=at("url")), run=search),
)

SYSTEM = System(
    key="ai_search",
    display_name="Web search",
    category="search",
    tools=(SEARCH,),
    connect=connect,
    settings=("SERPER_API_KEY or JINA_API_KEY",),
    check=check,
)
