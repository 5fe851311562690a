import pytest

from tools.connectors.routes import Route
from tools.connectors.spec import Request
from tools.http import Client, Endpoint, Upstream
from tools.standins import Reply

ROWS = [{"id": number} for number in range(7)]


def read(register, answer, method="GET", **paging):
    """Every row, from a server that gives three at most whatever is asked."""

    def serve(request):
        body = answer((request.fields or request.query).get("at"))
        return body if isinstance(body, Reply) else Reply(200, body)

    register.fault = serve
    paging = {"parameter": "at", "size_parameter": "n", "size": 5, **paging}
    spec = Request.model_validate({"method": method, "path": "/", "rows": "r", "paging": paging})
    return list(Route(spec).every_row(Upstream(Client("test", Endpoint(register.url))), {}))


def three_from(start):
    return ROWS[int(start or 0) :][:3]


def page(at):
    return {"r": three_from((int(at) - 1) * 3)}


def linked(at):
    following = int(at or 0) + 3
    link = f"https://unused.invalid/list?n=5&at={following}" if following < 7 else None
    return {"r": three_from(at), "next": link}


def pointing(form=int, end=None):
    def answer(at):
        following = int(at or 0) + 3
        return {"r": three_from(at), "next": form(following) if following < 7 else end}

    return answer


def typed(at):
    return Reply(422) if isinstance(at, str) else pointing()(at)


def after_row(at):
    rows = three_from(0 if at is None else int(at) + 1)
    return {"r": rows, "next": rows[-1] != ROWS[-1]}


CURSOR = {"style": "cursor", "next": "next"}


@pytest.mark.parametrize(
    ("paging", "answer", "requests"),
    [
        ({"style": "page"}, page, 4),
        ({"style": "page", "first_page": 0}, lambda at: page(int(at) + 1), 4),
        ({"style": "page"}, lambda at: page(min(int(at), 3)), 4),
        ({"style": "page"}, lambda at: page(at) if int(at) < 4 else Reply(404), 4),
        ({"style": "page", "total": "t"}, lambda at: page(at) | {"t": 7}, 3),
        ({"style": "page", "next": "more"}, lambda at: page(at) | {"more": at != "3"}, 3),
        ({"style": "offset"}, lambda at: {"r": three_from(at)}, 4),
        ({"style": "offset", "method": "POST"}, lambda at: {"r": three_from(at)}, 4),
        (CURSOR, linked, 3),
        (CURSOR, pointing("?at={}".format), 3),
        (CURSOR, pointing("list?n=5&at={}".format), 3),
        (CURSOR, pointing(end=0), 3),
        (CURSOR, pointing(str, end="0"), 3),
        (CURSOR, pointing(str, end="7"), 4),
        (CURSOR | {"method": "POST"}, typed, 3),
        (CURSOR | {"from_row": "id"}, after_row, 3),
    ],
)
def test_every_style_reads_the_whole_list_once(register, paging, answer, requests):
    assert read(register, answer, **paging) == ROWS
    assert len(register.requests) == requests


@pytest.mark.parametrize("paging", [{"style": "page"}, {"style": "cursor", "next": "next"}])
def test_upstream_that_ignores_the_parameter_is_an_error_not_an_endless_list(register, paging):
    with pytest.raises(ValueError, match=r"ignores|does not move"):
        read(register, lambda at: {"r": ROWS[:5], "next": "same"}, **paging)


@pytest.mark.parametrize("paging", [{"style": "page"}, CURSOR])
def test_null_is_an_empty_list_only_where_the_count_is_zero(register, paging):
    assert read(register, lambda at: {"r": None, "t": 0}, total="t", **paging) == []
    for count in (7, None):
        with pytest.raises(TypeError):
            read(register, lambda at, count=count: {"r": None, "t": count}, total="t", **paging)
