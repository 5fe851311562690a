import pytest

from audit.models import AuditLog
from tests.api import refusal
from tests.factories import restrict
from tools.standins import faults


def test_kb_searches_in_hybrid_mode_and_is_retried(api, standins):
    standins.kb.fault = faults.fail(1)
    [hit] = api.data("pa", "kb.search", query="rate limit", top=1)
    assert hit["title"] == "429 errors and the rate limit"
    assert standins.kb.requests[1].json == {
        "query": "rate limit",
        "top": 1,
        "search_mode": "hybrid",
    }


def test_kb_takes_no_filter_expression(api):
    response = api.call("pa", "kb.search", query="x", filter_expr="source eq 'a'")
    assert refusal(response) == (400, "invalid_params")


def test_hiding_an_articles_address_leaves_no_encoded_copy(api, company):
    restrict("kb/article", "url", "drop")
    body = api.call("pa", "kb.search", query="certificate").text
    assert "TLS handshake" in body
    assert not any(a["id"] in body or a["url"] in body for a in company.articles)


def test_kb_hits_may_be_sparse_long_and_too_many(api, standins):
    hits = [{"name": "Long", "text": "字" * 50_000, "@search.score": 2}, {}, {}]
    standins.kb.fault = faults.always(200, {"results": hits})
    long, empty = api.data("pa", "kb.search", query="x", top=2)
    assert (long["title"], long["score"], len(long["content"])) == ("Long", 2, 4001)
    assert set(empty.values()) == {None}


@pytest.fixture(params=["serper", "jina"])
def engine(request, configure, standins):
    if request.param == "jina":
        jina = standins.jina
        configure(SERPER_API_KEY=None, JINA_API_KEY=jina.key, JINA_API_URL=jina.url)
    return getattr(standins, request.param)


def test_both_engines_give_one_shape(api, engine):
    hits = api.data("sales1", "ai_search.web", query="plain words", count=2)
    assert hits[1] == {
        "title": "Made-up result 2 for plain words",
        "url": "https://www.example.com/results/2",
        "snippet": "This hit comes from a stand-in. Nothing was searched for on the web.",
        "date": "2 days ago",
    }
    assert (len(hits), hits[0]["date"]) == (2, None)
    assert [(r.method, r.query) for r in engine.requests] == [("POST", {})]


def test_no_hits_is_an_empty_list_and_the_query_is_not_audited(api, engine):
    engine.hits = 0
    assert api.data("sales1", "ai_search.web", query="unheard-of") == []
    assert "unheard-of" not in str(list(AuditLog.objects.values()))


def test_empty_account_is_the_administrators_problem(api, engine):
    engine.has_credits = False
    response = api.call("sales1", "ai_search.web", query="x")
    assert refusal(response) == (502, "upstream_error")
    assert "out of credit" in response.json()["error"]["message"]


@pytest.mark.parametrize(
    "fault", [faults.wrong_shape(), faults.html_page(), faults.always(422, {"message": "Other"})]
)
def test_strange_answer_is_not_mistaken_for_no_hits(api, engine, fault):
    engine.fault = fault
    assert refusal(api.call("sales1", "ai_search.web", query="x")) == (502, "upstream_error")
