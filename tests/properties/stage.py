"""Puts a world's facts into the database and the stand-ins, and takes them out again."""

from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from unittest import mock

from django.db import connection, transaction

from accounts.models import LinkedAccount, RoleAssignment, User
from gateway.lists import plans, sources
from policies.models import DataScope, FieldPolicy, IdentityMap, System, ToolPermission
from policies.salespeople import copy_salespeople, entries_that
from policies.sync import sync_system
from tests.api import Api
from tests.properties.worlds import USER_IDS
from tools.registry import registry

SYSTEMS = ("xiaoshou", "gongdan", "cloudcost")
MODELS = {
    "assignments": RoleAssignment,
    "grants": ToolPermission,
    "scopes": DataScope,
    "field_policies": FieldPolicy,
}


class Stage:
    def __init__(self, standins):
        self.standins, self.began = standins, datetime.now(UTC)
        IdentityMap.objects.all().delete()
        LinkedAccount.objects.all().delete()
        self.baseline = {
            kind: [_rule_of(row) for row in model.objects.all()]
            for kind, model in MODELS.items()
            if kind != "assignments"
        }

    def with_baseline(self, facts):
        for kind, rules in self.baseline.items():
            getattr(facts, kind).extend(map(dict, rules))
        return facts

    @contextmanager
    def showing(self, facts, *, page_size=500, reads=50, unsynced=None):
        """A small `page_size` makes a few records a long list."""
        with ExitStack() as undo:
            undo.enter_context(transaction.atomic())
            undo.callback(transaction.set_rollback, True)
            undo.enter_context(mock.patch("django.utils.timezone.datetime", _clock_of(facts)))
            undo.enter_context(mock.patch.object(sources, "READS_PER_CALL", reads))
            # So that both sparse and dense reaches occur among so few records.
            dense = min(4, page_size // 2)
            undo.enter_context(mock.patch.object(plans, "DENSE_ROWS_PER_PAGE", dense))
            for _, entity in registry().entities():
                undo.callback(object.__setattr__, entity, "page_size", entity.page_size)
                object.__setattr__(entity, "page_size", min(page_size, entity.page_size))
            self.standins.reset(facts.company)
            self._install(facts, unsynced)
            yield Api()

    def _install(self, facts, unsynced):
        User.objects.bulk_create(User(username=name, **user) for name, user in facts.users.items())
        LinkedAccount.objects.bulk_create(
            LinkedAccount(system=system, account_id=key, name=key, user_id=USER_IDS.get(name))
            for (system, key), name in facts.links.items()
        )
        for kind in MODELS:
            self.insert(kind, [rule for rule in getattr(facts, kind) if "is_baseline" not in rule])
        System.objects.update(auto_map=True)
        self.sync(*(system for system in SYSTEMS if system != unsynced))
        for record, pins in facts.pins.items():
            self.pin(record, pins)
        self.pass_on_salespeople()

    def sync(self, *systems):
        for system in systems:
            sync_system(system, full=True)

    def pass_on_salespeople(self):
        """What a guarded change does after an edit of the map, and the sync after plain SQL."""
        for takers in entries_that("takes"):
            copy_salespeople(takers)

    def pin(self, record, pins):
        system, entity = record[0].split("/")
        found, _ = IdentityMap.objects.get_or_create(
            source_system=system, entity_type=entity, source_entity_id=str(record[1])
        )
        for attribute, value in pins.items():
            found.pin(attribute, value)
        found.save()

    def insert(self, kind, rules):
        rows = MODELS[kind].objects.bulk_create(self._row_of(kind, rule) for rule in rules)
        for rule, row in zip(rules, rows, strict=True):
            rule["pk"] = row.pk
            if rule.get("roles"):
                row.roles.add(*rule["roles"])

    def moment(self, hour):
        return hour and self.began + timedelta(hours=hour)

    def _row_of(self, kind, rule):
        columns = {name: rule[name] for name in ("allow", "scope", "policy") if name in rule}
        columns |= {f"{name}_id": rule[name] for name in ("role", "tool") if name in rule}
        if "target" in rule:
            columns["source_system"], columns["entity_type"] = rule["target"].split("/")
        if kind == "field_policies":
            return FieldPolicy(field_path=rule["path"], **columns)
        name = rule["subject"]
        columns |= {"user_id": USER_IDS[name]} if name in USER_IDS else {"role_id": name}
        return MODELS[kind](expires_at=self.moment(rule["until"]), **columns)


def _rule_of(row):
    rule = {"pk": row.pk, "is_baseline": True}
    if isinstance(row, ToolPermission):
        rule |= {"tool": row.tool_id, "allow": row.allow}
    else:
        rule["target"] = f"{row.source_system}/{row.entity_type}"
    if isinstance(row, FieldPolicy):
        roles = [role.key for role in row.roles.all()]
        return rule | {"path": row.field_path, "policy": row.policy, "roles": roles}
    return rule | {"subject": row.role_id, "until": None, "scope": getattr(row, "scope", None)}


def _clock_of(facts):
    class Clock(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(hours=facts.hour)

    return Clock


def sql_update(model, pk, column, value):
    """Changes a row behind Django's back."""
    prepared = [
        model._meta.get_field(name).get_db_prep_value(given, connection)
        for name, given in [(column, value), (model._meta.pk.name, pk)]
    ]
    where = f'"{model._meta.pk.column}" = %s'
    with connection.cursor() as cursor:
        cursor.execute(f'UPDATE {model._meta.db_table} SET "{column}" = %s WHERE {where}', prepared)


def sql_delete(table, column, value):
    with connection.cursor() as cursor:
        cursor.execute(f'DELETE FROM {table} WHERE "{column}" = %s', [value])
