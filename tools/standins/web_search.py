"""Serper and Jina. Neither searches the web: every hit is made up, and says so."""

from tools.standins.company import Company, Record
from tools.standins.server import Refusal, Reply, Request, Routes, StandIn


class SearchEngine(StandIn):
    """`hits` is how many results any query has. Without `has_credits` the account is empty."""

    def reset(self, company: Company) -> None:
        super().reset(company)
        self.hits = 20
        self.has_credits = True

    def made_up_hits(self, query: str, count: int, link: str, summary: str) -> list[Record]:
        return [
            {
                "title": f"Made-up result {rank} for {query}",
                link: f"https://www.example.com/results/{rank}",
                summary: "This hit comes from a stand-in. Nothing was searched for on the web.",
                **({} if rank % 2 else {"date": f"{rank} days ago"}),
            }
            for rank in range(1, min(count, self.hits) + 1)
        ]


class Serper(SearchEngine):
    def routes(self) -> Routes:
        return {"POST /search": self.search}

    def search(self, request: Request) -> Record:
        if request.headers.get("X-API-KEY") != self.key:
            raise Refusal(403, {"message": "Unauthorized.", "statusCode": 403})
        if not self.has_credits:
            raise Refusal(400, {"message": "Not enough credits", "statusCode": 400})
        body = request.fields
        if not body.get("q"):
            raise Refusal(400, {"message": "Missing query parameter", "statusCode": 400})
        hits = self.made_up_hits(body["q"], min(body.get("num", 10), 10), "link", "snippet")
        return {
            "searchParameters": body | {"type": "search", "engine": "google"},
            "organic": [hit | {"position": rank} for rank, hit in enumerate(hits, 1)],
            "credits": 1,
        }


def jina_refusal(code: int, status: int, name: str, message: str) -> Refusal:
    body = {"data": None, "code": code, "name": name, "status": status, "message": message}
    return Refusal(code, body | {"readableMessage": f"{name}: {message}"})


class Jina(SearchEngine):
    key_prefix = "jina_"

    def routes(self) -> Routes:
        return {"POST /": self.search, "POST /search": self.search}

    def search(self, request: Request) -> Reply:
        if request.bearer != self.key:
            name = "AuthenticationFailedError" if request.bearer else "AuthenticationRequiredError"
            raise jina_refusal(401, 40102, name, "A valid key is needed.")
        if not self.has_credits:
            raise jina_refusal(402, 40203, "InsufficientBalanceError", "The account is empty.")
        body, plain_text = request.fields, {"Content-Type": "text/plain; charset=utf-8"}
        if not body.get("q"):
            return Reply(200, b"This is the index page. Send q to search.", plain_text)
        count = body.get("num", body.get("count", 10))
        if not 0 <= count <= 20:
            raise jina_refusal(400, 40001, "ParamValidationError", "num is out of range.")
        hits = self.made_up_hits(body["q"], count, "url", "description")
        if not hits:
            message = f"No search results available for query {body['q']}"
            raise jina_refusal(422, 42206, "AssertionFailureError", message)
        if "application/json" not in request.headers.get("Accept", ""):
            return Reply(200, "\n".join(hit["title"] for hit in hits).encode(), plain_text)
        if request.headers.get("X-Respond-With") != "no-content":
            hits = [hit | {"content": "A made-up page. " * 2000} for hit in hits]
        meta = {"usage": {"tokens": 10_000}}
        return Reply(200, {"code": 200, "status": 20000, "data": hits, "meta": meta})
