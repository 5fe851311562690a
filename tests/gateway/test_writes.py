import pytest
from django.db import OperationalError

from audit import log
from audit.models import AuditLog
from policies.models import IdentityMap, Tool
from tests.api import audit_row, refusal, user
from tests.factories import UserFactory, entry, give_scope, grant
from tools.standins import faults

CREATE, MESSAGE, STATUS = "gongdan.create_ticket", "gongdan.add_message", "gongdan.update_status"
NEW = {"description": "It is slow.", "platform": "taiji"}


@pytest.fixture
def pending(api, company):
    Tool.objects.update(requires_confirmation=False)
    return next(t for t in company.tickets_of("CUST-0001") if t["status"] == "PENDING")


def test_customers_new_ticket_is_in_their_next_list_and_in_no_other_customers(api, standins):
    other = UserFactory(roles=["customer"], customer_id="CUST-0002").username
    made = api.data("cust1", CREATE, **NEW, contact_info="ring me")
    assert made["contactInfo"] == "***"
    assert standins.gongdan.writes[0].json == NEW | {
        **dict.fromkeys(("accountInfo", "modelUsed", "requestExample"), "not provided"),
        "contactInfo": "ring me",
    }
    assert entry("gongdan/ticket", made["id"]).owner_user == user("cust1")
    for name, is_listed in [("cust1", True), (other, False)]:
        listed = [row["id"] for row in api.data(name, "gongdan.get_own_tickets")]
        assert listed
        assert (made["id"] in listed) is is_listed


def test_filing_leaves_the_owner_that_an_admin_has_already_pinned(api, company, standins):
    existing = company.tickets_of("CUST-0001")[0]
    pinned = IdentityMap.objects.filter(pk=entry("gongdan/ticket", existing["id"]).pk)
    pinned.update(owner_user=user("tech1"))
    # A system that merges repeats answers with the record that it has.
    standins.gongdan.fault = faults.only(faults.always(201, existing), method="POST")
    assert api.data("cust1", CREATE, **NEW)["id"] == existing["id"]
    assert pinned.get().owner_user == user("tech1")


def test_customer_cannot_file_for_another_even_with_a_scope_that_reaches_them(api, standins):
    give_scope(user("cust1"), "gongdan/ticket", {"all": True})
    responses = [api.call("cust1", CREATE, **NEW, customer=name) for name in ("Bank", "Nobody")]
    assert {(r.status_code, r.json()["error"]["message"]) for r in responses} == {
        (403, responses[0].json()["error"]["message"])
    }
    nameless = UserFactory(roles=["customer"]).username
    assert api.call(nameless, CREATE, **NEW).status_code == 403
    assert not standins.gongdan.writes


def test_new_ticket_is_checked_by_its_customer_and_never_by_its_creator(api, standins):
    for name in ("tech1", "sales1"):
        grant(user(name), CREATE)
    give_scope(user("sales1"), "gongdan/ticket", {"sales_user_id": "$self"})
    assert api.call("tech1", CREATE, **NEW, customer="Robotics").status_code == 404
    assert api.call("sales1", CREATE, **NEW, customer="Bank").status_code == 404
    assert not standins.gongdan.writes
    made = api.data("sales1", CREATE, **NEW, customer="Demo")
    assert entry("gongdan/ticket", made["id"]).owners.customer_id == "CUST-0001"


@pytest.mark.parametrize("piece", ["bot", "arbour", "k", "物"])
def test_a_piece_of_a_word_names_no_customer(api, standins, piece):
    assert refusal(api.call("ops1", CREATE, **NEW, customer=piece)) == (404, "not_found")
    assert not standins.gongdan.writes


def test_ambiguous_customer_lists_candidates_and_an_exact_name_settles_it(api, standins, company):
    company.add_ticket_customer("CUST-0009", "Demo Robotics Europe")
    error = api.call("ops1", CREATE, **NEW, customer="robotics").json()["error"]
    assert len(error["details"]["candidates"]) == 2
    assert refusal(api.call("ops1", CREATE, **NEW)) == (400, "invalid_params")
    assert not standins.gongdan.writes
    for customer in ("demo robotics", company.ticket_customer("CUST-0001")["id"]):
        made = api.data("ops1", CREATE, **NEW, customer=customer)
        assert made["customerId"] == company.ticket_customer("CUST-0001")["id"]


def test_quota_is_explained_in_our_words(api):
    responses = [api.call("ops1", CREATE, **NEW, customer="示例物流") for _ in range(4)]
    assert refusal(responses[3]) == (422, "upstream_rejected")
    assert "quota" in responses[3].json()["error"]["message"]


def test_message_on_another_customers_ticket_is_never_sent(api, standins, company):
    own, foreign = (company.tickets_of(code)[0]["id"] for code in ("CUST-0001", "CUST-0002"))
    assert refusal(api.call("cust1", MESSAGE, ticket_id=foreign, content="Hi")) == (
        404,
        "not_found",
    )
    assert not standins.gongdan.writes
    assert api.data("cust1", MESSAGE, ticket_id=own, content="Hi")["authorRole"] == "CUSTOMER"
    assert api.data("ops1", MESSAGE, ticket_id=own, content="Hi")["authorRole"] == "ENGINEER"


def test_write_is_audited_before_it_is_sent_and_without_its_text(api, pending):
    api.data("cust1", MESSAGE, ticket_id=pending["id"], content="private words")
    before, after = AuditLog.objects.filter(tool_key=MESSAGE).order_by("id")
    assert (before.action, after.action) == ("write", "call")
    assert (
        before.request == after.request == {"ticket_id": pending["id"], "content": {"length": 13}}
    )


@pytest.mark.parametrize(
    ("rows_that_fit", "tool", "params", "expected", "writes"),
    [
        (0, "gongdan.get_own_tickets", {}, (503, "unavailable"), 0),
        (0, CREATE, NEW, (503, "unavailable"), 0),
        (1, CREATE, NEW, (504, "outcome_unknown"), 1),
    ],
)
def test_nothing_is_told_or_written_without_its_audit_row(
    api, standins, monkeypatch, rows_that_fit, tool, params, expected, writes
):
    statements = iter([log.run_statement] * rows_that_fit)

    def fail(*arguments):
        raise OperationalError

    monkeypatch.setattr(log, "run_statement", lambda *given: next(statements, fail)(*given))
    assert refusal(api.call("cust1", tool, **params)) == expected
    assert len(standins.gongdan.writes) == writes


@pytest.mark.parametrize(
    "fault",
    [
        faults.drop_after(),
        faults.always(503),
        faults.always(500),
        faults.html_page(),
        faults.always(201, {}),
    ],
)
def test_write_that_fails_after_sending_is_unknown_and_never_repeated(
    api, standins, pending, fault
):
    standins.gongdan.fault = faults.only(fault, method="POST")
    response = api.call("cust1", MESSAGE, ticket_id=pending["id"], content="Hi")
    assert refusal(response) == (504, "outcome_unknown")
    assert audit_row(response).meta["code"] == "outcome_unknown"
    assert len(standins.gongdan.writes) == 1


def test_pending_ticket_is_accepted_by_assigning_it(api, standins, company, pending):
    accept = {"ticket_id": pending["id"], "status": "ACCEPTED"}
    assert refusal(api.call("ops1", STATUS, **accept)) == (400, "invalid_params")
    assert refusal(api.call("ops1", STATUS, **accept, engineer="demo.specialist")) == (
        422,
        "upstream_rejected",
    )
    give_scope(user("tech1"), "gongdan/ticket", {"all": True})
    assert (
        api.data("tech1", STATUS, **accept)["assignedEngineerId"] == company.engineer("tech1")["id"]
    )
    assert standins.gongdan.writes[-1].path.endswith("/assign")
    assert entry("gongdan/ticket", pending["id"]).owners.operation_user_id


def test_status_moves_one_step_at_a_time(api, company, pending):
    started = company.tickets_of("CUST-0001")[0]["id"]
    assert refusal(api.call("tech1", STATUS, ticket_id=started, status="CLOSED")) == (
        422,
        "upstream_rejected",
    )
    assert (
        api.data("tech1", STATUS, ticket_id=started, status="PENDING_CLOSE")["status"]
        == "PENDING_CLOSE"
    )


def test_finding_the_customer_takes_no_query_for_each_that_matches(
    api, company, django_assert_max_num_queries
):
    for number in range(50):
        company.add_ticket_customer(f"CUST-1{number:03}", f"Other Demo {number}")
    grant(user("sales1"), CREATE)
    give_scope(user("sales1"), "gongdan/ticket", {"sales_user_id": "$self"})
    company.reassign(3, 1)
    api.data("sales1", "xiaoshou.search_customers")
    with django_assert_max_num_queries(15):
        response = api.call("sales1", CREATE, **NEW, customer="demo")
    assert len(response.json()["error"]["details"]["candidates"]) == 2
