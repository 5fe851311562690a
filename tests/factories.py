import factory

from accounts.models import RoleAssignment, User
from policies.models import DataScope, FieldPolicy, IdentityMap, ToolPermission


class UserFactory(factory.django.DjangoModelFactory):
    class Meta:
        model = User
        skip_postgeneration_save = True

    username = factory.Sequence(lambda n: f"user{n}")

    @factory.post_generation
    def roles(self, create, keys):
        for key in keys or ():
            RoleAssignment.objects.create(user=self, role_id=key)


def grant(user, tool, **fields):
    return ToolPermission.objects.create(user=user, tool_id=tool, **fields)


def give_scope(user, target, scope, **fields):
    system, entity = target.split("/")
    return DataScope.objects.create(
        user=user, source_system=system, entity_type=entity, scope=scope, **fields
    )


def restrict(target, path, policy, *seen_by):
    system, entity = target.split("/")
    rule = FieldPolicy.objects.create(
        source_system=system, entity_type=entity, field_path=path, policy=policy
    )
    rule.roles.set(seen_by)
    return rule


def entry(target, record_id):
    return IdentityMap.objects.of(*target.split("/")).get(source_entity_id=str(record_id))
