import pytest
from django.core.management import call_command

from accounts.models import Role, User
from audit.models import AuditLog
from config.errors import InvalidParams
from policies.models import DataScope, FieldPolicy, IdentityMap, ToolPermission
from tests.api import refusal, user
from tests.factories import entry, give_scope, grant
from tests.gateway.console.visitor import EDITABLE, FormValues, Visitor, everything, url


@pytest.fixture
def pa(demo):
    return Visitor("pa")


def customers(api, username):
    return sorted(row["id"] for row in api.data(username, "xiaoshou.search_customers"))


def test_scope_is_built_from_attributes_and_holds_at_once(pa, api):
    new = {"user": user("sales1").pk, "target": "xiaoshou/customer", "region": ["华南", "华北"]}
    read_back = pa.post(url(DataScope, "readback"), {**new, "extent": "matching"}).json()
    assert "华南 or 华北" in read_back["sentence"]
    assert read_back["reach"] == "It reaches 2 records now."
    assert customers(api, "sales1") == [1, 2]
    pa.submit(url(DataScope, "add"), **new)
    assert DataScope.objects.latest("id").scope == {"region": ["华南", "华北"]}
    assert customers(api, "sales1") == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("sent", "error"),
    [
        ({}, "at least one attribute"),
        ({"region": "$user.password"}, "takes a plain value"),
        ({"region": " "}, "none of them blank"),
        ({"sales_user_id": "not an id"}, "There is no user not an id"),
        ({"region": "north", "target": "gongdan/customer"}, "Select a valid choice"),
        ({"region": "north", "user": "de300000-0000-4000-8000-000000000003"}, "either a role"),
        ({"region": "north", "role": ""}, "a role or a user"),
    ],
)
def test_scope_that_cannot_be_meant_is_refused_in_words(pa, sent, error):
    before = everything()
    base = {"role": "internal_sales", "target": "xiaoshou/customer"}
    assert error in pa.submit(url(DataScope, "add"), **base | sent).text
    assert everything() == before


def test_saving_any_form_untouched_changes_nothing(demo):
    sales = user("sales1")
    people = {"sales_user_id": ["$self", str(user("ops1").pk)], "region": ["a, b", "$user.region"]}
    give_scope(sales, "*/*", people)
    grant(sales, "gongdan.search_tickets", constraints={"properties": {"limit": {"maximum": 5}}})
    grant(sales, "gongdan.get_ticket", constraints={"not": {"required": ["ticket_id"]}})
    nobody = entry("xiaoshou/customer", 1)
    nobody.pin("sales_user_id", None)
    nobody.save()
    sa = Visitor("sa")
    rows = [row for model in EDITABLE for row in model.objects.order_by("-pk")[:3]]
    for row in [*rows, nobody, FieldPolicy.objects.get(field_path="contactInfo")]:
        assert sa.edit(row).redirect_chain, row
    assert not AuditLog.objects.filter(username="sa", action="change").exists()


def test_limits_on_a_grant_need_no_json(pa, api):
    limit = {"limit_1_0": "limit", "limit_1_1": "maximum", "limit_1_2": "5"}
    new = {"user": user("sales1").pk, "tool": "gongdan.search_tickets", **limit}
    assert (
        "is not a number" in pa.submit(url(ToolPermission, "add"), **new | {"limit_1_2": "x"}).text
    )
    assert "limit is at most 5" in pa.submit(url(ToolPermission, "add"), **new).text + pa.read(
        url(ToolPermission), q="sales1"
    )
    assert api.call("sales1", "gongdan.search_tickets", limit=5).status_code == 200
    assert refusal(api.call("sales1", "gongdan.search_tickets", limit=6)) == (
        403,
        "argument_denied",
    )


def test_field_policy_is_picked_from_the_entitys_fields(pa, api):
    new = {"target": "xiaoshou/customer", "policy": "mask"}
    before = everything()
    assert "no such field" in pa.submit(url(FieldPolicy, "add"), **new, declared="contactInfo").text
    assert everything() == before
    pa.submit(url(FieldPolicy, "add"), **new, declared="industry")
    assert {row["industry"] for row in api.data("sales1", "xiaoshou.search_customers")} == {"***"}
    assert "***" not in {row["industry"] for row in api.data("sa", "xiaoshou.search_customers")}
    assert "already" in pa.submit(url(FieldPolicy, "add"), **new, declared="industry").text


def test_matrix_is_saved_as_one_change(pa, api):
    cells = {
        "internal_sales:gongdan.search_tickets": "allow",
        "internal_sales:xiaoshou.get_customer": "deny",
        "internal_sales:xiaoshou.search_customers": "none",
    }
    pa.submit("/admin/matrix/", **cells)
    assert api.call("sales1", "gongdan.search_tickets").status_code == 200
    assert api.call("sales1", "xiaoshou.search_customers").status_code == 403
    assert api.call("sales1", "xiaoshou.get_customer", customer_id=1).status_code == 403
    changes = AuditLog.objects.filter(username="pa", action="change")
    assert (len(changes), len({row.request_id for row in changes})) == (3, 1)


def test_matrix_does_not_undo_what_another_admin_did_meanwhile(pa):
    shown = pa.get("/admin/matrix/")
    ToolPermission.objects.filter(role="customer").delete()
    pa.resend(shown, **{"internal_sales:gongdan.get_ticket": "allow"})
    assert not ToolPermission.objects.filter(role="customer").exists()


def test_preview_shows_who_gains_and_leaves_data_and_history_untouched(pa):
    before, rows = everything(), AuditLog.objects.count()
    new = {"role": "internal_sales", "target": "xiaoshou/customer", "extent": "all"}
    preview = pa.submit(url(DataScope, "add"), **new, _preview=1)
    (group,) = preview.context["impact"].groups
    assert group.usernames == ["sales1"]
    assert "3 " in group.gains[0]
    assert group.gains[0] in preview.text
    assert 'class="success"' not in preview.text
    editing = pa.resend(preview, _edit=1)
    assert FormValues(editing).values["extent"] == ["all"]
    assert (everything(), AuditLog.objects.count()) == (before, rows)
    pa.resend(preview)
    assert DataScope.objects.filter(role="internal_sales", scope={"all": True}).exists()


def test_deletions_and_bulk_actions_have_previews_too(pa):
    before, scope = everything(), DataScope.objects.get(role="internal_sales")
    previews = [
        pa.submit(url(DataScope, "delete", scope.pk), _preview=1),
        pa.act("delete_selected", [scope], _preview=1),
        pa.act("take_role", [user("sales1")], role="internal_sales", _preview=1),
    ]
    assert all(preview.context["impact"].groups[0].losses for preview in previews)
    assert everything() == before


def test_pin_beats_the_upstream_until_it_is_emptied(pa, api):
    record = entry("xiaoshou/customer", 3)
    pa.edit(record, sales_user=user("sales1").pk)
    assert customers(api, "sales1") == [1, 2, 3]
    assert "sales1 here, Demo Sales Two (not linked) upstream" in pa.read("/admin/")
    pa.edit(record, sales_user="")
    assert customers(api, "sales1") == [1, 2]
    pa.edit(entry("xiaoshou/customer", 1), nobody="sales_user_id")
    assert customers(api, "sales1") == [2]
    pa.act("unpin", list(IdentityMap.objects.all()))
    assert customers(api, "sales1") == [1, 2]


def test_pin_that_agrees_with_the_upstream_is_not_reported(pa):
    pa.edit(entry("xiaoshou/customer", 1), sales_user=user("sales1").pk, region="华东")
    assert pa.get(url(IdentityMap), {"pins": "any"}).context["cl"].result_count == 1
    assert pa.get(url(IdentityMap), {"pins": "disagreeing"}).context["cl"].result_count == 0


def test_scope_keeps_its_condition_on_a_deleted_user_until_that_is_taken_out(pa, api):
    gone = user("tech1")
    condition = {"sales_user_id": str(gone.pk), "region": ["华南", "华北"]}
    rule = give_scope(user("sales1"), "xiaoshou/customer", condition)
    gone.delete()
    assert "a deleted user" in pa.read(url(DataScope, "change", rule.pk))
    pa.edit(rule, expires_at="2099-01-01T00:00")
    assert DataScope.objects.get(pk=rule.pk, expires_at__year=2099).scope == condition
    assert customers(api, "sales1") == [1, 2]
    pa.edit(rule, sales_user_id=None)
    assert customers(api, "sales1") == [1, 2, 3, 4]


def test_untouched_form_keeps_what_a_file_wrote_in_another_way(pa):
    sales, ends = user("sales1"), "2099-01-01T00:00:00.5Z"
    written = {"source_entity_id": [7], "owner_user_id": "$user.id", "region": ["华南"]}
    written["sales_user_id"] = [str(user("ops1").pk).upper()]
    rule = give_scope(sales, "xiaoshou/customer", written, expires_at=ends)
    sales.role_assignments.update(expires_at=ends)
    role = Role.objects.create(key="audit", name="Audit", description="One\nTwo\n")
    before = everything()
    for row in (rule, sales.role_assignments.get()):
        assert "changed successfully" in pa.edit(row).text
    pa.edit(role, description="One\r\nTwo\r\n")
    assert everything() == before
    pa.edit(rule, region="华北")
    assert DataScope.objects.get(pk=rule.pk).scope == written | {"region": "华北"}


def test_expiry_that_has_passed_is_refused_unless_it_was_there_already(pa):
    sales, past = user("sales1"), "2020-01-01T00:00"
    expired = grant(sales, "sandbox.run", expires_at=f"{past}Z")
    before = everything()
    deny = {"user": sales.pk, "tool": "kb.search", "allow": "False", "expires_at": past}
    assert "has passed" in pa.submit(url(ToolPermission, "add"), **deny).text
    assert "has passed" in pa.edit(sales, **{"role_assignments-0-expires_at": past}).text
    assert "changed successfully" in pa.edit(expired).text
    assert everything() == before


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "America/New_York"])
def test_last_day_of_the_calendar_is_refused_as_an_expiry(pa, settings, tmp_path, zone):
    settings.TIME_ZONE, ever = zone, "9999-12-31T23:59:59"
    file = tmp_path / "policy.yaml"
    for offset in ("Z", "-05:00"):
        held = f"{{role: internal_sales, expires_at: '{ever}{offset}'}}"
        file.write_text(f"users: {{sales1: {{roles: [{held}]}}}}")
        with pytest.raises(InvalidParams, match="9998"):
            call_command("policy", "apply", file)
    assert "9998" in pa.edit(user("sales1").role_assignments.get(), expires_at=ever).text
    last_day = {"role": "internal_sales", "until": "9999-12-30"}
    assert "9998" in pa.act("give_role", [user("sales1")], **last_day).text


def test_pin_to_nobody_is_not_passed_over_beside_a_value(pa, api):
    record, sales = entry("xiaoshou/customer", 3), user("sales1").pk
    pa.edit(record, sales_user=sales)
    assert "Empty this" in pa.edit(record, nobody="sales_user_id").text
    pa.edit(record, nobody="sales_user_id", sales_user="")
    assert customers(api, "sales1") == [1, 2]
    pa.edit(record, sales_user=sales)
    assert customers(api, "sales1") == [1, 2, 3]


def test_rule_that_exists_already_is_refused_in_words(pa, api):
    before = everything()
    scope = {"role": "internal_sales", "target": "xiaoshou/customer", "sales_user_id_self": "on"}
    assert "scope already" in pa.submit(url(DataScope, "add"), **scope).text
    [stored] = api.admin("pa", "GET", "data-scopes?subject_id=internal_sales").json()["results"]
    assert api.admin("pa", "POST", "data-scopes", stored).status_code == 409
    for spelling in (["$self"], "$user.id"):
        again = stored | {"scope": {"sales_user_id": spelling}}
        assert api.admin("pa", "POST", "data-scopes", again).status_code == 409
    policy = {"target": "gongdan/ticket", "declared": "contactInfo", "policy": "mask"}
    assert "policy already" in pa.submit(url(FieldPolicy, "add"), **policy).text
    after = everything()
    assert all(after[model] == before[model] for model in (DataScope, FieldPolicy))


@pytest.mark.parametrize("button", ["_save", "_preview", "_edit"])
def test_an_old_page_does_not_undo_an_offboarding(pa, button):
    shown = pa.get(url(User, "change", user("sales1").pk))
    Visitor("sa").act("offboard", [user("sales1")])
    before = everything()
    again = pa.resend(shown, display_name="New", **{button: "1"})
    assert "changed after you opened it" in again.text
    assert everything() == before
    pa.resend(again, display_name="New")
    assert (user("sales1").display_name, user("sales1").is_active) == ("New", False)


def test_no_form_saves_over_a_change_made_meanwhile(pa):
    sales, record = user("sales1"), entry("xiaoshou/customer", 1)
    scope = give_scope(sales, "xiaoshou/customer", {"region": ["华南", "华北"]})
    mask, sa = FieldPolicy.objects.get(field_path="contactInfo"), Visitor("sa")
    for row, meanwhile in (
        (sales, lambda: sales.role_assignments.update(expires_at="2099-01-01T00:00Z")),
        (scope, lambda: sa.edit(scope, region=["华南"])),
        (mask, lambda: mask.roles.remove("internal_ops")),
        (record, lambda: sa.edit(record, nobody=["sales_user_id"])),
    ):
        shown = pa.get(url(type(row), "change", row.pk))
        meanwhile()
        before = everything()
        assert "changed after you opened it" in pa.resend(shown).text
        assert everything() == before


def test_matrix_does_not_replace_a_deny_that_its_page_never_showed(pa):
    shown, sales = pa.get("/admin/matrix/"), ToolPermission.objects.filter(role="internal_sales")
    sales.create(role_id="internal_sales", tool_id="sandbox.run", allow=False)
    before = everything()
    cells = {"internal_sales:sandbox.run": "allow", "internal_sales:kb.search": "none"}
    again = pa.resend(shown, **cells)
    assert "nothing was saved: internal_sales:sandbox.run." in again.text
    assert everything() == before
    pa.resend(again)
    assert not sales.get(tool="sandbox.run").allow
    assert not sales.filter(tool="kb.search").exists()


def test_text_left_in_a_picker_of_people_is_a_username_or_is_refused(pa):
    ops, tech = str(user("ops1").pk), str(user("tech1").pk)
    new = {"user": user("sales1").pk, "target": "xiaoshou/customer", "region": ["华南"]}
    typed = {**new, "extent": "matching", "sales_user_id": [ops, "tec"]}
    assert pa.post(url(DataScope, "readback"), typed).json()["sentence"] == "There is no user tec."
    refused = pa.submit(url(DataScope, "add"), **typed)
    assert "There is no user tec." in refused.text
    assert FormValues(refused).values["sales_user_id"] == [ops, "tec"]
    pa.resend(refused, sales_user_id=[ops, "tech1"])
    assert DataScope.objects.latest("id").scope["sales_user_id"] == [ops, tech]


@pytest.mark.parametrize(("username", "warned"), [("tech1", True), ("cust1", False)])
def test_limits_that_a_role_makes_idle_are_saved_with_a_warning(pa, username, warned):
    limit = {"limit_1_0": "top", "limit_1_1": "maximum", "limit_1_2": "3"}
    saved = pa.submit(url(ToolPermission, "add"), user=user(username).pk, tool="kb.search", **limit)
    assert ToolPermission.objects.get(user=user(username)).constraints
    assert ("without limits through internal_tech" in saved.text) == warned
