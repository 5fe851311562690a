from django.urls import path
from drf_spectacular.views import SpectacularAPIView
from rest_framework.routers import APIRootView, SimpleRouter

from gateway.openapi import views as openapi
from gateway.rest import views


class RootView(APIRootView):
    """Your tools, with only your rows and fields. Sign in, or send a bearer token."""

    name = "API"
    api_root_dict = {
        "me": "me-list",
        "capabilities": "capabilities-list",
        "tools/call": "call-list",
        "copilot/capabilities": "copilot-capabilities-list",
        "copilot/runs": "copilot-runs-list",
        "copilot/history": "copilot-history-list",
        "admin": "admin-api",
        "schema": "schema",
    }


router = SimpleRouter(trailing_slash=False)
# None of these is a list, so their pages are named "Me" and not "Me List".
router.routes = [router.routes[0]._replace(initkwargs={})]
router.register("api/tools/call", views.CallViewSet, "call")
router.register("api/me", views.MeViewSet, "me")
router.register("api/capabilities", views.CapabilitiesViewSet, "capabilities")

urlpatterns = [
    *router.urls,
    path("api/tools/openapi.json", openapi.document, name="openapi-tools"),
    path("api/tools/<str:name>", openapi.operation, name="openapi-tool"),
    path("api/schema", SpectacularAPIView.as_view(), name="schema"),
    path("api/", RootView.as_view(), name="api-root"),
]
