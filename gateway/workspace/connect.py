"""The page "Connect a chat": one's own tokens, and the settings for each chat client."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods, require_POST

from accounts.models import Token, User
from accounts.tokens import DEFAULT_DAYS, issue_token
from config.errors import Conflict, Forbidden, NotFound
from gateway.callers import CHAT_SCOPES, Caller
from gateway.rate import count_call
from gateway.workspace.pages import page
from gateway.workspace.tools import is_waiting
from policies.changes import guarded_change

MAX_TOKENS = 20
LIBRECHAT = """\
mcpServers:
  gateway:
    type: streamable-http
    url: %s/mcp
    requiresOAuth: false
    startup: false
    timeout: 120000
    headers:
      Authorization: "Bearer {{GATEWAY_TOKEN}}"
    customUserVars:
      GATEWAY_TOKEN:
        title: Gateway token
        description: Your personal token, from the gateway's page Connect a chat."""


class TokenForm(forms.Form):
    """It has no field for the owner or the scopes, so neither can be chosen."""

    name = forms.CharField(label=_("Name"), max_length=100)
    days = forms.TypedChoiceField(
        label=_("Valid for"),
        choices=[(7, _("7 days")), (30, _("30 days")), (90, _("90 days")), (365, _("1 year"))],
        coerce=int,
        initial=DEFAULT_DAYS,
    )


@require_http_methods(["GET", "HEAD", "POST"])
@page
def connect(request: HttpRequest, caller: Caller) -> HttpResponse:
    form = TokenForm(request.POST if request.method == "POST" else None)
    context: dict[str, Any] = {}
    if form.is_valid():
        # The secret is in this answer alone: never in the session, a message or an address.
        context["secret"] = _make_token(caller, **form.cleaned_data)
        form = TokenForm()
    context |= {
        "form": form,
        "tokens": Token.objects.filter(user__pk=caller.policy.user.id),
        "now": timezone.now(),
        "mcp_url": f"{settings.PUBLIC_URL}/mcp",
        "openapi_url": f"{settings.PUBLIC_URL}/api/tools",
        "librechat": LIBRECHAT % settings.PUBLIC_URL,
    }
    return render(request, "workspace/connect.html", context, status=400 if form.errors else 200)


def _make_token(caller: Caller, *, name: str, days: int) -> str:
    if is_waiting(caller):
        raise Forbidden(str(_("You can make a token once an admin has given you access.")))
    count_call(caller.policy.user.id)
    with guarded_change(caller.author, own_tokens=True):
        user = User.objects.get(pk=caller.policy.user.id)
        if user.tokens.count() >= MAX_TOKENS:
            message = _("You have %d tokens, which is the limit. Revoke one first.") % MAX_TOKENS
            raise Conflict(message, reason="too_many_tokens")
        return issue_token(user, scopes=CHAT_SCOPES, name=name, days=days)


@require_POST
@page
def revoke(request: HttpRequest, caller: Caller, pk: int) -> HttpResponse:
    token = Token.objects.filter(pk=pk, user__pk=caller.policy.user.id).first()
    if token is None:
        raise NotFound(str(_("You have no such token. It may be revoked already.")))
    with guarded_change(caller.author, own_tokens=True):
        token.delete()
    messages.success(request, _("The token “%s” is revoked.") % token)
    return redirect("connect")
