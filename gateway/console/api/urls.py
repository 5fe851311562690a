from django.urls import include, path
from rest_framework.routers import APIRootView, DefaultRouter

from gateway.console.api import audit, explain, identity, people, rules
from gateway.console.api.base import AdminsOnly


class AdminRootView(AdminsOnly, APIRootView):
    """Manage who may use which tools, records and fields.

    Add `?preview=true` to any write to see its effect without saving it.
    """

    name = "Admin API"


router = DefaultRouter(trailing_slash=False)
router.include_format_suffixes = False
router.root_view_name = "admin-api"
router.APIRootView = AdminRootView
for prefix, viewset in {
    "users": people.UserViewSet,
    "roles": people.RoleViewSet,
    "linked-accounts": people.LinkedAccountViewSet,
    "tokens": people.TokenViewSet,
    "systems": rules.SystemViewSet,
    "tools": rules.ToolViewSet,
    "tool-permissions": rules.ToolPermissionViewSet,
    "data-scopes": rules.DataScopeViewSet,
    "field-policies": rules.FieldPolicyViewSet,
    "identity-map": identity.EntryViewSet,
    "why": explain.WhyViewSet,
    "who-can-see": explain.WhoCanSeeViewSet,
    "audit": audit.AuditViewSet,
}.items():
    router.register(prefix, viewset, f"admin-{prefix}")

urlpatterns = [path("api/admin/", include(router.urls))]
