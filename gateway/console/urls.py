from django.contrib import admin
from django.urls import include, path

from gateway.workspace.signin import console_sign_in, sign_out

urlpatterns = [
    path("", include("gateway.console.api.urls")),
    # Ahead of Django's own, so that there is one way in, with its lockout and its audit rows.
    path("admin/login/", console_sign_in),
    path("admin/logout/", sign_out),
    path("admin/", admin.site.urls),
]
