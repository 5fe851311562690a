"""Signing in with a password or as one of the demo's users, and signing out."""

from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render, resolve_url
from django.utils.encoding import iri_to_uri
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from accounts.models import User
from accounts.signin.provider import has_browser_sign_in
from audit.log import Author, Event, append
from config.errors import Forbidden, NotFound, RateLimited
from gateway.arrivals import audit_sign_in
from gateway.edge import request_id
from gateway.workspace import oidc
from gateway.workspace.pages import ROUTE, public_page

PASSWORD_BACKEND = "django.contrib.auth.backends.ModelBackend"
DEMO_USERS_SHOWN = 30


def _start_session(request: HttpRequest, user: User, credential: str) -> HttpResponse:
    audit_sign_in(ROUTE, credential, user)
    auth.login(request, user, PASSWORD_BACKEND)
    return redirect(next_address(request))


def next_address(request: HttpRequest) -> str:
    wanted = request.POST.get("next") or request.GET.get("next", "")
    is_ours = wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None)
    return wanted if is_ours else resolve_url(settings.LOGIN_REDIRECT_URL)


@require_http_methods(["GET", "HEAD", "POST"])
@public_page
def sign_in(request: HttpRequest) -> HttpResponse:
    if request.method != "POST" and request.user.is_authenticated and not settings.DEMO:
        return redirect(next_address(request))
    form = AuthenticationForm(request, request.POST if request.method == "POST" else None)
    if form.is_valid():
        return _start_session(request, form.get_user(), "password")
    if form.is_bound:
        # What was typed is kept only if it names a user: people type passwords there by mistake.
        named = User.objects.filter(username=form.cleaned_data.get("username", "")).first()
        reason = "locked_out" if getattr(request, "axes_locked_out", False) else "bad_password"
        audit_sign_in(ROUTE, "password", named, refused=reason)
    context = {
        "form": form,
        "next": next_address(request),
        "has_provider": has_browser_sign_in(),
        "demo_users": _demo_users() if settings.DEMO else [],
    }
    return render(request, "workspace/sign_in.html", context)


def _demo_users() -> list[User]:
    active = User.objects.filter(is_active=True).order_by("created_at", "pk")
    return list(active.prefetch_related("role_assignments__role")[:DEMO_USERS_SHOWN])


@require_POST
@public_page
def pick_user(request: HttpRequest) -> HttpResponse:
    wanted = request.POST.get("username")
    user = next((u for u in _demo_users() if u.username == wanted), None) if settings.DEMO else None
    if user is None:
        raise NotFound(_("There is no such user to pick."))
    return _start_session(request, user, "demo")


@public_page
def locked_out(request: HttpRequest, *ignored: Any) -> HttpResponse:
    """django-axes answers with this in place of the sign-in page."""
    minutes = settings.AXES_COOLOFF_TIME.seconds // 60
    raise RateLimited(_("Too many wrong passwords. Try again in %d minutes.") % minutes)


@require_safe
@public_page
def console_sign_in(request: HttpRequest) -> HttpResponse:
    """Where Django's admin sends somebody whom it does not let in."""
    wanted = next_address(request) if "next" in request.GET else resolve_url("admin:index")
    if not isinstance(request.user, User):
        return redirect_to_login(wanted)
    if not request.user.is_staff:
        raise Forbidden(_("The console is for admins only."))
    return redirect(wanted)


@require_POST
@public_page
def sign_out(request: HttpRequest) -> HttpResponse:
    user, backend = request.user, request.session.get(auth.BACKEND_SESSION_KEY)
    auth.logout(request)
    if isinstance(user, User):
        author = Author(ROUTE, request_id.get(), str(user.pk), user.username, "session")
        append(Event(author, "sign_out"))
    if backend != oidc.BACKEND or not (onward := oidc.sign_out_address()):
        return redirect(settings.LOGIN_URL)
    # The content policy stops a form from being redirected to another host.
    response = render(request, "workspace/signed_out.html", {"onward": onward})
    response["Refresh"] = f"0; url={iri_to_uri(onward)}"
    return response
