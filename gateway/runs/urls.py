from django.urls import include, path
from rest_framework.routers import SimpleRouter

from gateway.runs import api, pages

router = SimpleRouter(trailing_slash=False)
router.register("api/copilot/capabilities", api.CapabilitiesViewSet, "copilot-capabilities")
router.register("api/copilot/runs", api.RunViewSet, "copilot-runs")
router.register("api/copilot/history", api.HistoryViewSet, "copilot-history")

page_patterns = [
    path("", pages.run_list, name="list"),
    path("plan", pages.plan, name="plan"),
    path("<uuid:run_id>/", pages.run_page, name="run"),
    path("<uuid:run_id>/approve", pages.decide, {"is_approval": True}, name="approve"),
    path("<uuid:run_id>/cancel", pages.decide, {"is_approval": False}, name="cancel"),
]

urlpatterns = [*router.urls, path("runs/", include((page_patterns, "runs")))]
