from django.urls import include, path
from rest_framework.routers import SimpleRouter

from gateway.runs import api, pages

router = SimpleRouter(trailing_slash=False)
router.register("api/copilot/capabilities", api.CapabilitiesViewSet, "copilot-capabilities")
router.register("api/copilot/runs", api.RunViewSet, "copilot-runs")
router.register("api/copilot/history", api.HistoryViewSet, "copilot-history")

page_patterns = [path("<uuid:run_id>/", pages.run_page, name="run")]

urlpatterns = [*router.urls, path("runs/", include((page_patterns, "runs")))]
