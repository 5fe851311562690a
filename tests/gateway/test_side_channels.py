"""Counts, cursors and audit rows say no more than they should."""

from dataclasses import replace

import pytest

from accounts.models import LinkedAccount
from config.errors import InvalidParams
from gateway.callers import caller_for
from gateway.lists.cursors import NONCE_BYTES, PADDED_TO, Bookmark, bookmark_of, seal
from gateway.service import admit
from gateway.trail import Trail, _audited
from tests.api import audit_row, refusal, user
from tests.gateway.runs.actions import PENDING
from tools.registry import registry

OWN, SEARCH = "gongdan.get_own_tickets", "gongdan.search_tickets"
TAG_BYTES = 16


def test_a_customer_is_never_told_how_much_was_withheld(api):
    meta = api.answer("cust1", OWN)["meta"]
    assert (meta["filtered_count"], meta["dropped_count"]) == (None, None)


def test_a_walk_counts_each_withheld_row_once(api):
    whole, counted, cursor = api.answer("tech1", SEARCH)["meta"]["filtered_count"], [], {}
    while not counted or cursor["cursor"]:
        meta = api.answer("tech1", SEARCH, limit=1, **cursor)["meta"]
        counted.append(meta["filtered_count"])
        cursor = {"cursor": meta["next_cursor"]}
    assert len(counted) > 1
    assert sum(counted) == whole > 0


def test_a_cursors_length_does_not_tell_its_position(api):
    cursor = api.answer("ops1", SEARCH, limit=1)["meta"]["next_cursor"]
    assert (len(cursor) * 3 // 4 - NONCE_BYTES - TAG_BYTES) % PADDED_TO == 0


def test_a_filter_that_the_upstream_lacks_is_applied_by_the_gateway(api):
    assert api.data("ops1", SEARCH, created_after="2001-01-01")
    assert api.data("ops1", SEARCH, created_after="2999-01-01") == []


def test_a_token_counts_only_as_a_bearer(api):
    response = api.client.get("/api/me", headers={"Authorization": f"Basic {api.token('sa')}"})
    assert refusal(response) == (401, "unauthenticated")


def test_a_name_that_two_engineers_share_assigns_neither(api):
    LinkedAccount.objects.filter(system="gongdan").update(name="Lee")
    response = api.call(
        "ops1", "gongdan.update_status", ticket_id=PENDING, status="ACCEPTED", engineer="Lee"
    )
    assert refusal(response) == (400, "invalid_params")
    assert audit_row(response).outcome == "error"


def test_a_cursor_is_of_no_use_to_another_tool_with_the_same_arguments(demo):
    caller = caller_for(str(user("ops1").pk), "rest", "session")
    call = admit(caller, SEARCH, {}, Trail(caller.author, SEARCH))
    call.arguments = call.arguments.model_copy(update={"cursor": seal(call, Bookmark(matches=3))})
    assert bookmark_of(call).matches == 3
    with pytest.raises(InvalidParams):
        bookmark_of(replace(call, tool=registry().tools[OWN]))


def test_a_code_that_fits_an_arguments_pattern_is_kept_out_of_the_audit_row():
    assert _audited({"pattern": "^[A-Z0-9-]+$"}, "CUST-0001") == "***"
