"""Users, their roles, their tokens, and their accounts in other systems."""

from typing import Any

from django.db.models import Q, QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.generics import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.models import LinkedAccount, Role, Token, User, unexpired, users_with_roles
from gateway.console.api.base import IF_MATCH, PREVIEW, ReadableViewSet, ResourceViewSet
from gateway.console.api.fields import (
    Closed,
    CustomerCode,
    Moment,
    RowSerializer,
    code_meant,
    role_key,
    user_key,
)
from gateway.console.api.results import AccessSerializer
from policies.access import access_of
from tools.registry import registry


class AssignmentSerializer(Closed):
    role = role_key()
    expires_at = Moment(allow_null=True, default=None)
    granted_by = serializers.UUIDField(source="granted_by_id", read_only=True, allow_null=True)
    granted_at = Moment(read_only=True)


class HeldRoles(serializers.ListField):
    def get_attribute(self, instance: Any) -> list[Role]:
        return [assignment.role for assignment in instance.held]


class UserSerializer(RowSerializer):
    customer_id = CustomerCode(max_length=100)
    roles = HeldRoles(child=role_key(), required=False, max_length=100)
    role_assignments = AssignmentSerializer(source="held", many=True, read_only=True)

    class Meta:
        model = User
        fields = (
            *("id", "username", "display_name", "email", "casdoor_sub", "tenant_id"),
            *("customer_id", "department_id", "region", "metadata", "is_active"),
            *("roles", "role_assignments", "created_at", "updated_at"),
        )

    def validate_customer_id(self, sent: str) -> str:
        return code_meant(sent, self.instance and self.instance.customer_id)

    def _check_assignments(self, roles: list[Role] | None) -> None:
        """They are read-only, but to pass over an expiry would give the role for good."""
        sent = self.initial_data.get("role_assignments")
        if sent is None:
            return
        read = AssignmentSerializer(data=sent, many=True)
        if not read.is_valid():
            raise serializers.ValidationError({"role_assignments": read.errors})
        stated = {row["role"].pk: row["expires_at"] for row in read.validated_data}
        held = {row.role_id: row.expires_at for row in getattr(self.instance, "held", ())}
        if roles is None:
            differs = stated != held
        else:
            differs = any(r.pk in stated and stated[r.pk] != held.get(r.pk) for r in roles)
        if differs:
            text = (
                "This is read-only, and is not what the person holds now. Read them again, "
                "and use users/{id}/roles to give or take a role or to set its expiry."
            )
            raise serializers.ValidationError({"role_assignments": text})

    def save(self, **kwargs: Any) -> User:
        roles = self.validated_data.pop("roles", None)
        self._check_assignments(roles)
        user: User = super().save(**kwargs)
        if roles is not None:
            user.role_assignments.filter(unexpired()).exclude(role__in=roles).delete()
            held = set(user.role_assignments.filter(unexpired()).values_list("role", flat=True))
            for key in sorted({role.pk for role in roles} - held):
                user.role_assignments.update_or_create(role_id=key, defaults={"expires_at": None})
        return user


class UserFilter(filters.FilterSet):  # type: ignore[misc]
    q = filters.CharFilter(method="search", label="Part of a username, name or email")
    role = filters.CharFilter(method="holding", label="Holds this role")

    class Meta:
        model = User
        fields = (
            *("username", "email", "casdoor_sub", "tenant_id", "department_id", "region"),
            "is_active",
        )

    def search(self, users: QuerySet[User], name: str, text: str) -> QuerySet[User]:
        named = Q(username__icontains=text) | Q(display_name__icontains=text)
        return users.filter(named | Q(email__icontains=text))

    def holding(self, users: QuerySet[User], name: str, key: str) -> QuerySet[User]:
        return users.filter(unexpired("role_assignments__"), role_assignments__role=key)


class UserViewSet(ResourceViewSet):
    """People. `roles` replaces all of a person's roles; `users/{id}/roles` gives one."""

    serializer_class = UserSerializer
    filterset_class = UserFilter
    ordering = "username"

    def get_queryset(self) -> QuerySet[User]:
        return users_with_roles()

    @extend_schema(responses=AccessSerializer)
    @action(["GET"], detail=True)
    def access(self, request: Request, pk: str) -> Response:
        """The person's tools, scopes and restricted fields, each with the rule behind it."""
        access = access_of(self.get_object().pk, roles=self.viewer_roles)
        return Response(AccessSerializer(access).data)

    @extend_schema(parameters=[PREVIEW, IF_MATCH], responses={201: UserSerializer})
    @action(["POST"], detail=True, url_path="roles", serializer_class=AssignmentSerializer)
    def give_role(self, request: Request, pk: str) -> Response:
        """Give a role, for good or until `expires_at`. Giving it again sets its expiry anew."""

        def give(body: Any) -> User:
            user: User = self.get_object()
            given = AssignmentSerializer(data=body)
            given.is_valid(raise_exception=True)
            role = given.validated_data.pop("role")
            user.role_assignments.update_or_create(role=role, defaults=given.validated_data)
            return user

        return self.write(give, 201)

    @extend_schema(parameters=[PREVIEW, IF_MATCH, OpenApiParameter("key", str, "path")])
    @action(["DELETE"], detail=True, url_path="roles/(?P<key>[^/]+)")
    def take_role(self, request: Request, pk: str, key: str) -> Response:
        """Take a role away."""
        return self.write(
            lambda body: self.remove(
                get_object_or_404(self.get_object().role_assignments.all(), role=key)
            )
        )


class RoleSerializer(RowSerializer):
    fixed = ("key",)

    class Meta:
        model = Role
        fields = ("key", "name", "description")


class RoleViewSet(ResourceViewSet):
    """Roles. A built-in role cannot be deleted, nor can one that somebody holds."""

    queryset = Role.objects.all()
    serializer_class = RoleSerializer


class LinkedAccountSerializer(RowSerializer):
    fixed = ("system", "account_id")
    user_id = user_key(source="user")

    class Meta:
        model = LinkedAccount
        fields = ("id", "system", "account_id", "name", "email", "casdoor_sub", "user_id")

    def validate_system(self, key: str) -> str:
        if key not in registry().systems:
            raise serializers.ValidationError(f"Choose from: {', '.join(registry().systems)}.")
        return key


class LinkedAccountFilter(filters.FilterSet):  # type: ignore[misc]
    q = filters.CharFilter("name", "icontains", label="Part of a name")
    user_id = filters.UUIDFilter()
    linked = filters.BooleanFilter("user", "isnull", exclude=True, label="Linked to a user")

    class Meta:
        model = LinkedAccount
        fields = ("system", "account_id")


class LinkedAccountViewSet(ResourceViewSet):
    """People as other systems know them. Setting `user_id` gives that user their records."""

    queryset = LinkedAccount.objects.all()
    serializer_class = LinkedAccountSerializer
    filterset_class = LinkedAccountFilter


class TokenSerializer(RowSerializer):
    user_id = serializers.UUIDField(read_only=True)
    scopes = serializers.ListField(child=serializers.CharField(), read_only=True)

    class Meta:
        model = Token
        fields = ("id", "user_id", "name", "prefix", "scopes", "created_at", "expires_at")


class TokenFilter(filters.FilterSet):  # type: ignore[misc]
    user_id = filters.UUIDFilter()


class TokenViewSet(ReadableViewSet):
    """Personal tokens. People make their own; an admin can only revoke them."""

    queryset = Token.objects.all()
    serializer_class = TokenSerializer
    filterset_class = TokenFilter

    @extend_schema(parameters=[PREVIEW, IF_MATCH])
    def destroy(self, request: Request, pk: str) -> Response:
        return self.write(lambda body: self.remove(self.get_object()))
