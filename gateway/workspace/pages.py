"""What every page of the workspace shares: its caller, its errors and its content policy."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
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
            return _to_sign_in(request)
        try:
            caller = caller_for(str(request.user.pk), ROUTE, "session")
        except Unauthenticated:
            return _to_sign_in(request)
        request.caller = caller  # type: ignore[attr-defined]
        return view(request, caller, **arguments)

    return show


def _to_sign_in(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return redirect_to_login(request.get_full_path())
    # A form's own address may not be a page, so the way back is to the page that held it.
    held_by = request.headers.get("Referer", "")
    is_ours = url_has_allowed_host_and_scheme(held_by, urlsplit(settings.PUBLIC_URL).netloc)
    way_back = urlsplit(held_by)._replace(scheme="", netloc="").geturl() if is_ours else ""
    # The panel's script sends the form again as a plain one, and that leaves the message.
    if "X-Run-Card" not in request.headers:
        text = _("You had been signed out, so nothing was done. Send the form again.")
        messages.warning(request, text, fail_silently=True)
    return redirect_to_login(way_back or reverse("workspace"))


@public_page
def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Django's answer to a failed CSRF check."""
    raise Forbidden(_("This form is out of date, so nothing was done. Open the page again."))


def error_page(request: HttpRequest, error: GatewayError, *, sign_in_url: str = "") -> HttpResponse:
    """It has no top bar or panel: they read the database, which may be what has failed."""
    context = {"error": error, "request_id": request_id.get(), "sign_in_url": sign_in_url}
    return render(request, "workspace/error.html", context, status=error.status)
