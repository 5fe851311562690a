"""How a client that has no token finds the company's sign-in (RFC 9728)."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_safe

from gateway import published
from gateway.edge import json_response

# What a client should ask the provider for. The gateway's own scopes mean nothing there.
PROVIDER_SCOPES = ("openid", "profile", "email")


def challenge(error: str = "") -> str:
    """The value of `WWW-Authenticate`."""
    fields = {
        "error": error,
        "resource_metadata": settings.PUBLIC_URL + reverse("mcp-metadata"),
        "scope": " ".join(PROVIDER_SCOPES) if settings.OIDC_ISSUER else "",
    }
    return "Bearer " + ", ".join(f'{name}="{value}"' for name, value in fields.items() if value)


@require_safe
def resource_metadata(request: HttpRequest) -> HttpResponse:
    metadata: dict[str, object] = {
        "resource": settings.PUBLIC_URL + reverse("mcp"),
        "resource_name": published.TITLE,
        "bearer_methods_supported": ["header"],
    }
    if issuer := settings.OIDC_ISSUER:
        metadata.update(authorization_servers=[issuer], scopes_supported=PROVIDER_SCOPES)
    return json_response(metadata)
