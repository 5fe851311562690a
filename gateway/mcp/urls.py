from django.urls import path

from gateway.mcp.discovery import resource_metadata
from gateway.mcp.views import endpoint

urlpatterns = [
    path("mcp", endpoint, name="mcp"),
    path(".well-known/oauth-protected-resource/mcp", resource_metadata, name="mcp-metadata"),
    path(".well-known/oauth-protected-resource", resource_metadata),
]
