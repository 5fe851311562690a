"""Browser sign-in through the company's provider. mozilla-django-oidc runs the flow.

Its own checks are replaced: it matches people by email, and reads neither `iss` nor `aud`.
"""

from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.backends import ModelBackend
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET
from mozilla_django_oidc.auth import OIDCAuthenticationBackend
from mozilla_django_oidc.views import OIDCAuthenticationCallbackView, OIDCAuthenticationRequestView

from accounts.models import User
from accounts.signin.provider import ProviderDown, has_browser_sign_in, provider
from accounts.signin.verifier import Identity, verifier
from config.errors import Forbidden, GatewayError, NotFound, Unauthenticated
from gateway.arrivals import audit_sign_in, label_if_nameless, user_for
from gateway.workspace.pages import ROUTE, error_page, public_page

BACKEND = f"{__name__}.ProviderBackend"
CREDENTIAL = "oidc"


def _public_address(name: str) -> str:
    # Behind a proxy, the request's own scheme and host are not those that the provider knows.
    return f"{settings.PUBLIC_URL}{reverse(name)}"


class ProviderBackend(OIDCAuthenticationBackend):  # type: ignore[misc]
    # The library's version keeps a deactivated user's session alive.
    get_user = ModelBackend.get_user

    def __init__(self) -> None:
        self.OIDC_RP_CLIENT_ID = settings.OIDC_CLIENT_ID
        self.OIDC_RP_CLIENT_SECRET = settings.OIDC_CLIENT_SECRET

    def authenticate(self, request: HttpRequest, *, nonce: str, code_verifier: str) -> Any:
        """With this signature, Django never offers it a password."""
        return super().authenticate(request, nonce=nonce, code_verifier=code_verifier)

    def get_token(self, payload: dict[str, str]) -> dict[str, str]:
        form = payload | {"redirect_uri": _public_address("oidc-callback")}
        return {"id_token": provider().redeem(form)}

    def verify_token(self, token: str, *, nonce: str) -> Identity:
        return verifier().id_token(token, nonce)

    def get_or_create_user(self, access_token: None, id_token: str, identity: Identity) -> User:
        user = user_for(identity, ROUTE)
        if not user.is_active:
            audit_sign_in(ROUTE, CREDENTIAL, user, refused="user_inactive")
            raise Forbidden(_("Your account here is deactivated. Ask an administrator."))
        label_if_nameless(user, identity, ROUTE)
        return user


class _Start(OIDCAuthenticationRequestView):  # type: ignore[misc]
    def __init__(self) -> None:
        address = provider().published().endpoint("authorization_endpoint")
        if not address:
            raise ProviderDown(reason="no_authorization_endpoint")
        self.OIDC_OP_AUTH_ENDPOINT, _mark, self._query = address.partition("?")
        self.OIDC_RP_CLIENT_ID = settings.OIDC_CLIENT_ID

    def get_extra_params(self, request: HttpRequest) -> dict[str, str]:
        return dict(parse_qsl(self._query), redirect_uri=_public_address("oidc-callback"))


class _Callback(OIDCAuthenticationCallbackView):  # type: ignore[misc]
    wanted = ""

    def login_success(self) -> HttpResponse:
        audit_sign_in(ROUTE, CREDENTIAL, self.user)
        auth.login(self.request, self.user)
        return redirect(self.wanted)

    def login_failure(self) -> HttpResponse:
        raise Unauthenticated(reason="no_code")


def _require_provider() -> None:
    if not has_browser_sign_in():
        raise NotFound(_("Sign-in with a company account is not set up here."))


@require_GET
@public_page
def start(request: HttpRequest) -> HttpResponse:
    _require_provider()
    response: HttpResponse = _Start.as_view()(request)
    # The library keeps one page to return to for the whole session, which all tabs share.
    state = dict(parse_qsl(urlsplit(response["Location"]).query))["state"]
    request.session["oidc_states"][state]["next"] = request.session.pop("oidc_login_next")
    return response


@require_GET
@public_page
def callback(request: HttpRequest) -> HttpResponse:
    _require_provider()
    attempt = request.session.get("oidc_states", {}).get(request.GET.get("state"), {})
    wanted = attempt.get("next") or ""
    wanted = wanted if wanted.startswith("/") else reverse("workspace")
    if not attempt and request.user.is_authenticated:
        # The browser's Back button repeats a return that has already been used.
        return redirect(wanted)
    try:
        # Both come first, since the library would sign a person out on any link with `error`.
        if not attempt:
            raise Unauthenticated(reason="unknown_state")
        if "error" in request.GET:
            raise Unauthenticated(reason="provider_refused")
        response: HttpResponse = _Callback.as_view(wanted=wanted)(request)
    except ProviderDown as error:
        audit_sign_in(ROUTE, CREDENTIAL, None, refused=error.reason)
        return _failed(request, error, wanted)
    except Unauthenticated as error:
        audit_sign_in(ROUTE, CREDENTIAL, None, refused=error.reason)
        message = _("You could not be signed in. Try again, or give an admin the request id.")
        return _failed(request, Unauthenticated(message), wanted)
    return response


def _failed(request: HttpRequest, error: GatewayError, wanted: str) -> HttpResponse:
    """The next try still leads to the page that was asked for."""
    again = "" if request.user.is_authenticated else reverse("sign-in", query={"next": wanted})
    return error_page(request, error, sign_in_url=again)


def sign_out_address() -> str:
    """Where the provider ends its own session. Empty if it has no such place, or is down."""
    try:
        address = has_browser_sign_in() and provider().published().endpoint("end_session_endpoint")
    except ProviderDown:
        return ""
    # No `id_token_hint`: Casdoor's ID token is a live access token, and this goes in a URL.
    query = {
        "client_id": settings.OIDC_CLIENT_ID,
        "post_logout_redirect_uri": _public_address("sign-in"),
    }
    return f"{address}{'&' if '?' in address else '?'}{urlencode(query)}" if address else ""
