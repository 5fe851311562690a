"""What the console manages. Django's admin finds this module by its name."""

from django.contrib import admin
from django.contrib.auth.admin import GroupAdmin  # noqa: F401 - registers Group, removed below
from django.contrib.auth.models import Group

from accounts.models import LinkedAccount, Role, RoleAssignment, Token, User
from audit.models import AuditLog
from gateway.console.audit_explorer import AuditLogAdmin
from gateway.console.catalogue import SystemAdmin, ToolAdmin
from gateway.console.people.links import LinkedAccountAdmin
from gateway.console.people.roles import RoleAdmin, RoleAssignmentAdmin
from gateway.console.people.tokens import TokenAdmin
from gateway.console.people.users import UserAdmin
from gateway.console.records.entries import IdentityMapAdmin
from gateway.console.rules.field_policies import FieldPolicyAdmin
from gateway.console.rules.grants import ToolPermissionAdmin
from gateway.console.rules.scopes import DataScopeAdmin
from policies.models import DataScope, FieldPolicy, IdentityMap, System, Tool, ToolPermission

# Django's groups and permissions decide nothing here.
admin.site.unregister(Group)

admin.site.register(User, UserAdmin)
admin.site.register(Role, RoleAdmin)
admin.site.register(RoleAssignment, RoleAssignmentAdmin)
admin.site.register(LinkedAccount, LinkedAccountAdmin)
admin.site.register(Token, TokenAdmin)
admin.site.register(ToolPermission, ToolPermissionAdmin)
admin.site.register(DataScope, DataScopeAdmin)
admin.site.register(FieldPolicy, FieldPolicyAdmin)
admin.site.register(IdentityMap, IdentityMapAdmin)
admin.site.register(System, SystemAdmin)
admin.site.register(Tool, ToolAdmin)
admin.site.register(AuditLog, AuditLogAdmin)
