from django.urls import include, path, re_path

from gateway.downloads import download
from gateway.edge import no_such_route, server_error
from gateway.health import health

urlpatterns = [
    path("", include("gateway.mcp.urls")),
    path("", include("gateway.rest.urls")),
    path("health", health, name="health"),
    path("downloads/<str:link>", download, name="download"),
    path("", include("gateway.runs.urls")),
    path("", include("gateway.console.urls")),
    path("", include("gateway.workspace.urls")),
    re_path(r"^api/", no_such_route),
]

handler500 = server_error
