"""The knowledge base agent."""

from pydantic import Field

from tools.adapters.hits import UNTRUSTED, plain_hit
from tools.arguments import Arguments, Line
from tools.http import Upstream, keyed_endpoint
from tools.records import RecordType, Row, at, row_list
from tools.shapes import Effect, Ownerless, System, Tool

# A hit's `id` is left out: no tool takes it, and it encodes the address that a policy may hide.
NAMES = {
    "title": ("title", "name"),
    "content": ("content", "text", "snippet"),
    "score": ("@search.score", "score", "confidence"),
    "url": ("url", "link", "source_url", "metadata_storage_path"),
    "category": ("category",),
    "project": ("project",),
    "source": ("source", "platform", "domain"),
}


class Question(Arguments):
    query: Line = Field(
        description="A question or keywords, in any language.",
        examples=["streaming answers time out"],
    )
    top: int = Field(5, ge=1, le=20, description="The most articles to return.")


def search(upstream: Upstream, question: Question) -> list[Row]:
    body = {"query": question.query, "top": question.top, "search_mode": "hybrid"}
    hits = upstream.send("POST", "/search", json=body, only_reads=True).json()["results"]
    return [plain_hit(hit, NAMES) for hit in row_list(hits)[: question.top]]


def check(upstream: Upstream) -> list[str]:
    search(upstream, Question(query="test", top=1))
    return []


SEARCH = Tool(
    key="kb.search",
    display_name="Search the knowledge base",
    description=(
        "Search the company's internal articles: troubleshooting, products and processes. Try it "
        f"before the web for any question about the company's own services. {UNTRUSTED}"
    ),
    arguments=Question,
    effect=Effect.READ,
    shape=Ownerless(
        returns=RecordType(name="article", fields=tuple(NAMES), key=at("url")),
        run=lambda upstream, question, actor: search(upstream, question),
    ),
)

SETTINGS = ("KB_AGENT_URL", "KB_API_KEY")
SYSTEM = System(
    key="kb",
    display_name="Knowledge base",
    category="knowledge",
    tools=(SEARCH,),
    connect=keyed_endpoint(*SETTINGS, base_path="/api/v1", header="api-key"),
    settings=SETTINGS,
    check=check,
)
