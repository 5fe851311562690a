from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from accounts.models import LinkedAccount
from audit.models import AuditLog
from config.errors import Conflict, GatewayError
from policies.identity import observe
from policies.models import IdentityMap, Revision, SyncState, System
from policies.sync import request_sync, sync_due, sync_system
from tests.api import user
from tests.factories import UserFactory, entry, give_scope, grant
from tools.adapters.xiaoshou import CUSTOMER
from tools.standins import UNMAPPED_TICKET_ID, faults, large_company

pytestmark = pytest.mark.usefixtures("demo")
TICKETS = IdentityMap.objects.of("gongdan", "ticket")
CUSTOMERS = IdentityMap.objects.of("xiaoshou", "customer")


def fail_on_page(number):
    return lambda request: (
        faults.always(500)(request) if request.query.get("page") == number else None
    )


def test_sync_maps_every_record_with_its_owners(company):
    IdentityMap.objects.all().delete()
    call_command("sync_identity_map", "gongdan", "xiaoshou", stdout=(printed := StringIO()))
    assert "gongdan: 11 seen, 11 created" in printed.getvalue()
    assert (TICKETS.count(), CUSTOMERS.count()) == (11, 5)
    ticket = entry("gongdan/ticket", UNMAPPED_TICKET_ID)
    assert (ticket.alias, ticket.match_customer) == ("TK-2026-3E40B8", "CUST-0004")
    assert entry("xiaoshou/customer", 1).match_sales == "xiaoshou:1"
    assert System.objects.get(key="gongdan").last_sync
    assert AuditLog.objects.filter(action="sync", outcome="ok").count() == 2


def test_second_sync_writes_no_entry():
    for key in ("xiaoshou", "gongdan"):
        sync_system(key)
    revision = Revision.objects.get().map
    for key in ("xiaoshou", "gongdan"):
        counts = sync_system(key, full=True)
        assert counts["seen"]
        assert not counts["created"] + counts["updated"] + counts["removed"]
    assert Revision.objects.get().map == revision


def test_crm_is_read_only_where_it_changed(standins):
    standins.reset(large_company(tickets=0, customers=1200))
    sync_system("xiaoshou")
    standins.company.reassign(700, 1)
    standins.xiaoshou.requests.clear()
    counts = sync_system("xiaoshou")
    assert (counts["seen"], counts["updated"]) == (1, 1)
    assert entry("xiaoshou/customer", 700).match_sales == "xiaoshou:1"
    assert len(standins.xiaoshou.requests) == 3


def test_deleted_customer_leaves_the_map_but_what_an_admin_wrote_stays(company):
    sync_system("xiaoshou")
    pinned = entry("xiaoshou/customer", 4)
    pinned.pin("region", "west")
    pinned.save()
    del company.crm_customers[3], company.crm_customers[4]
    assert sync_system("xiaoshou")["removed"] == 1
    assert set(CUSTOMERS.values_list("source_entity_id", flat=True)) == {"1", "2", "4", "5"}
    assert entry("xiaoshou/customer", 4).owners.sales_user_id == ""


def test_broken_pass_removes_nothing_and_goes_on_where_it_stopped(standins):
    standins.reset(large_company(tickets=350, customers=20))
    sync_system("gongdan")
    gone = standins.company.tickets.pop(UNMAPPED_TICKET_ID)
    standins.gongdan.fault = fail_on_page("3")
    with pytest.raises(CommandError, match="gongdan"):
        call_command("sync_identity_map", "gongdan", stdout=StringIO(), stderr=StringIO())
    assert TICKETS.count() == 350
    assert SyncState.objects.get(system="gongdan").error

    standins.gongdan.fault = None
    standins.gongdan.requests.clear()
    counts = sync_system("gongdan")
    assert [r.query["page"] for r in standins.gongdan.requests if "page" in r.query] == ["3", "4"]
    assert (counts["seen"], counts["removed"]) == (349, 1)
    assert not TICKETS.filter(source_entity_id=gone["id"]).exists()


def test_record_that_slips_between_pages_is_not_removed(standins):
    standins.reset(large_company(tickets=0, customers=600))
    sync_system("xiaoshou")

    def delete_one_after_the_first_page(request):
        if request.query.get("page") == "2":
            standins.company.crm_customers.pop(10, None)

    standins.xiaoshou.fault = delete_one_after_the_first_page
    assert sync_system("xiaoshou", full=True)["seen"] == 599
    assert entry("xiaoshou/customer", 501)


@pytest.mark.parametrize("fault", [faults.html_page(), faults.wrong_shape(), faults.always(401)])
def test_strange_answer_fails_the_sync_and_changes_nothing(standins, fault):
    standins.xiaoshou.fault = fault
    with pytest.raises(GatewayError):
        sync_system("xiaoshou")
    assert CUSTOMERS.count() == 5
    assert System.objects.get(key="xiaoshou").last_sync is None


def test_older_data_never_overwrites_newer():
    now = timezone.now()
    for sales, at in [("xiaoshou:2", now), ("xiaoshou:9", now - timedelta(seconds=5))]:
        observe("xiaoshou", CUSTOMER, {"1": {"stated_sales": sales}}, fetched_at=at, create=False)
    assert entry("xiaoshou/customer", 1).match_sales == "xiaoshou:2"


def test_only_an_equal_sub_links_an_account(company):
    by_sub, by_email = UserFactory(casdoor_sub="abc"), UserFactory(email="new@example.com")
    first = company.add_sales_user("First", casdoor_user_id="abc")
    second = company.add_sales_user(by_email.username, email=by_email.email)
    sync_system("xiaoshou")
    accounts = LinkedAccount.objects.filter(system="xiaoshou")
    assert accounts.get(account_id=first["id"]).user == by_sub
    assert accounts.get(account_id=second["id"]).user is None

    accounts.filter(account_id=first["id"]).update(user=None)
    sync_system("xiaoshou")
    assert accounts.get(account_id=first["id"]).user is None


def test_account_that_passes_to_another_person_is_linked_to_them(company):
    successor = UserFactory(casdoor_sub="successor")
    company.sales_users[1]["casdoor_user_id"] = "successor"
    sync_system("xiaoshou")
    assert LinkedAccount.objects.get(system="xiaoshou", account_id="1").user == successor


def test_engineers_are_learnt_from_tickets_when_the_key_cannot_list_them(standins, company):
    standins.gongdan.modules = {"ticket", "customer"}
    engineer = company.add_engineer("newcomer")
    company.add_ticket("CUST-0001", assignedEngineerId=engineer["id"])
    sync_system("gongdan")
    assert LinkedAccount.objects.get(account_id=engineer["id"]).name == "newcomer"


def test_my_customers_tickets_is_one_scope(api, company):
    grant(user("sales1"), "gongdan.search_tickets")
    give_scope(user("sales1"), "gongdan/ticket", {"sales_user_id": "$self"})

    def customers():
        return {row["customer"]["name"] for row in api.data("sales1", "gongdan.search_tickets")}

    sync_system("xiaoshou")
    assert customers() == {"Demo Robotics", "示例物流"}
    company.reassign(2, 2)
    company.reassign(3, 1)
    sync_system("xiaoshou")
    assert customers() == {"Demo Robotics", "Demo Harbour Bank"}


def test_job_syncs_what_is_automatic_and_due_or_asked_for(standins):
    sync_due()
    assert not standins.gongdan.requests
    request_sync("xiaoshou")
    System.objects.filter(key="gongdan").update(auto_map=True)
    standins.xiaoshou.fault = faults.always(500)
    sync_due()
    assert TICKETS.count() == 11
    assert SyncState.objects.get(system="xiaoshou").error

    standins.gongdan.requests.clear()
    sync_due()
    assert not standins.gongdan.requests
    SyncState.objects.update(finished_at=timezone.now() - timedelta(seconds=301))
    sync_due()
    assert standins.gongdan.requests


def test_one_sync_of_a_system_runs_at_a_time():
    SyncState.objects.create(system="gongdan", held_until=timezone.now() + timedelta(seconds=30))
    with pytest.raises(Conflict):
        sync_system("gongdan")
    SyncState.objects.update(held_until=timezone.now())
    assert sync_system("gongdan")["seen"] == 11
