"""A customer code signs its holder in upstream, so no page gives one to a permission admin."""

import pytest

from accounts.models import User
from audit.models import AuditLog
from policies.models import DataScope, IdentityMap
from tests.api import user
from tests.factories import entry, give_scope
from tests.gateway.console.visitor import EDITABLE, Visitor, everything, url

pytestmark = pytest.mark.usefixtures("demo")


@pytest.fixture
def rows_with_codes(demo):
    pinned = entry("xiaoshou/customer", 3)
    pinned.pin("customer_id", "CUST-0002")
    pinned.save()
    scope = give_scope(
        user("sales1"), "gongdan/ticket", {"customer_id": ["CUST-0001", "CUST-0004"]}
    )
    return [user("cust1"), pinned, entry("xiaoshou/customer", 1), scope]


def test_pages_that_show_a_code_to_a_super_admin_mask_it_for_a_permission_admin(rows_with_codes):
    sa, pa = Visitor("sa"), Visitor("pa")
    paths = [url(type(row), "change", row.pk) for row in rows_with_codes]
    paths += ["/admin/", url(IdentityMap), url(DataScope), "/admin/who/?record=TK-2026-77E0E4"]
    paths += [url(User, "access", user(name).pk) for name in ("cust1", "sales1")]
    for path in paths:
        assert "CUST-000" in sa.get(path).text, path
        assert "CUST-000" not in pa.get(path).text, path


def test_no_list_preview_or_history_holds_a_code(rows_with_codes):
    pa = Visitor("pa")
    pages = [pa.read(url(model)) for model in EDITABLE]
    for row in rows_with_codes:
        pages.append(pa.edit(row, region="north", _preview=1).text)
        pages.append(pa.edit(row, region="north").text)
        pages.append(pa.read(url(type(row), "history", row.pk)))
        pages.append(pa.read(url(type(row), "delete", row.pk)))
    changes = AuditLog.objects.filter(username="pa", action="change")
    assert len(changes) >= len(rows_with_codes)
    pages += [pa.read(url(AuditLog, "change", row.pk)) for row in changes]
    question = {"person": user("cust1").pk, "tool": "gongdan.get_ticket"}
    pages.append(pa.read("/admin/why/", **question, record="TK-2026-0670F2"))
    assert not [page for page in pages if "CUST-000" in page]


def test_saving_a_form_untouched_keeps_the_masked_codes(rows_with_codes):
    def codes():
        entries = IdentityMap.objects.order_by("pk").values_list("match_customer", "pinned")
        return user("cust1").customer_id, list(entries), everything()[DataScope]

    before, pa = codes(), Visitor("pa")
    for row in rows_with_codes:
        assert pa.edit(row).redirect_chain
    assert codes() == before


def test_permission_admin_can_set_a_new_code_but_not_a_made_up_mask():
    pa = Visitor("pa")
    assert "Give the real code" in pa.edit(user("cust1"), customer_id="***0123456789ab").text
    pa.edit(user("cust1"), customer_id="CUST-0002")
    assert user("cust1").customer_id == "CUST-0002"


@pytest.mark.parametrize("model", [User, IdentityMap])
def test_only_a_super_admin_searches_by_code(model):
    def found(username):
        return Visitor(username).get(url(model), {"q": "CUST-0001"}).context["cl"].result_count

    assert (found("pa"), found("sa") > 0) == (0, True)


@pytest.mark.parametrize("model", EDITABLE, ids=lambda model: model.__name__)
def test_a_lists_address_cannot_probe_a_column(model):
    pa = Visitor("pa")
    columns = ("customer_id", "match_customer", "scope", "password", "digest", "user__customer_id")
    for column in columns:
        assert pa.get(url(model), {f"{column}__startswith": "C"}).status_code == 400
