from django.urls import path
from drf_spectacular.views import SpectacularAPIView
from rest_framework.routers import DefaultRouter

from gateway.openapi import views as openapi
from gateway.rest import views

router = DefaultRouter(trailing_slash=False)
router.include_format_suffixes = False
router.include_root_view = False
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
    path("api/", router.get_api_root_view(), name="api-root"),
]
