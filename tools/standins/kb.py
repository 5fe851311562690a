"""The knowledge base agent."""

import re
from operator import itemgetter

from tools.standins.company import Record
from tools.standins.parameters import invalid
from tools.standins.server import Refusal, Request, Routes, StandIn

# Words of three characters or more; Chinese has no spaces, so every pair of characters counts.
TERM = re.compile(r"[a-z0-9]{3,}|(?=([一-鿿]{2}))")


def terms(text: str) -> set[str]:
    return {(match[1] or match[0]).removesuffix("s") for match in TERM.finditer(text.lower())}


class KnowledgeBase(StandIn):
    def routes(self) -> Routes:
        return {"POST /api/v1/search": self.search}

    def search(self, request: Request) -> Record:
        if request.headers.get("api-key") != self.key:
            raise Refusal(401, {"detail": "Unauthorized"})
        query, top = request.fields.get("query"), request.fields.get("top", 5)
        if not query or not isinstance(query, str):
            raise invalid("missing", "body", "query", "Field required", query)
        wanted, hits = terms(query), []
        for article in self.company.articles:
            in_title = len(wanted & terms(article.get("title") or ""))
            in_content = len(wanted & terms(article.get("content") or ""))
            if in_title or in_content:
                hits.append(article | {"score": (2 * in_title + in_content) / 100})
        return {"results": sorted(hits, key=itemgetter("score"), reverse=True)[:top]}
