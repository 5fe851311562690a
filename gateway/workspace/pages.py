"""What every page of the workspace shares: its caller, its errors and its content policy."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from config.errors import Forbidden, GatewayError, NotFound, Unauthenticated
from gateway.callers import caller_for
from gateway.edge import request_id
from gateway.faults import as_gateway_error

View = Callable[..., HttpResponse]

ROUTE = "workspace"
CONTENT_POLICY = (
    "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def public_page(view: View) -> View:
    """A page for anyone. An error that it raises becomes an error page."""

    @wraps(view)
    def show(request: HttpRequest, *given: Any, **arguments: Any) -> HttpResponse:
        try:
            response = view(request, *given, **arguments)
        except Http404:
            response = error_page(request, NotFound(_("There is no such page.")))
        except Exception as raised:
            response = error_page(request, as_gateway_error(raised))
        response["Content-Security-Policy"] = CONTENT_POLICY
        return response

    return show


def page(view: View) -> View:
    """Calls `view(request, caller, ...)` for a signed-in person; templates get `request.caller`.

    Only a session counts: a token that a chat holds must not make tokens or approve runs.
    """

    @public_page
    @wraps(view)
    def show(request: HttpRequest, **arguments: Any) -> HttpResponse:
        if not request.user.is_authenticated:
            return redirect_to_login(request.get_full_path())
        try:
            caller = caller_for(str(request.user.pk), ROUTE, "session")
        except Unauthenticated:
            return redirect_to_login(request.get_full_path())
        request.caller = caller  # type: ignore[attr-defined]
        return view(request, caller, **arguments)

    return show


@public_page
def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Django's answer to a failed CSRF check."""
    raise Forbidden(_("This form is out of date, so nothing was done. Open the page again."))


def error_page(request: HttpRequest, error: GatewayError) -> HttpResponse:
    """It has no top bar or panel: they read the database, which may be what has failed."""
    context = {"error": error, "request_id": request_id.get()}
    return render(request, "workspace/error.html", context, status=error.status)
