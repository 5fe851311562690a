"""Runs each POST to the console as one guarded change, or as the preview of one."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.messages.storage import default_storage
from django.core.exceptions import BadRequest
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from audit.log import Author
from config.errors import GatewayError, Outdated
from gateway.console.pages import go_back, origin, page, posted, viewer
from gateway.edge import request_id
from policies.changes import guarded_change
from policies.impact import previewing

View = Callable[..., HttpResponse]

PREVIEW, EDIT = "_preview", "_edit"
# The endings of the URL names whose POST writes nothing, or opens a guarded change of its own.
_LEFT_ALONE = ("_import", "_export", "_readback")


@dataclass
class Attempt:
    """One run of a view. While it is held, forms show what was typed and save nothing."""

    is_held: bool = False
    refusal: str = ""
    has_form: bool = False


_attempt: ContextVar[Attempt | None] = ContextVar("attempt", default=None)


class KeptForm(forms.BaseForm):
    """A form that comes back with its input when the change is refused."""

    def is_valid(self) -> bool:
        is_valid, attempt = super().is_valid(), _attempt.get() or Attempt()
        attempt.has_form = True
        if attempt.refusal and attempt.refusal not in self.non_field_errors():
            self.add_error(None, attempt.refusal)
        return is_valid and not attempt.is_held


def author_of(request: HttpRequest) -> Author:
    user = viewer(request)
    return Author("console", request_id.get(), str(user.pk), user.username, "session")


def guarded(view: View) -> View:
    @wraps(view)
    def respond(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if "%00" in request.get_full_path():
            raise BadRequest("PostgreSQL cannot look up a NUL.")
        name = request.resolver_match and request.resolver_match.url_name
        if request.method in ("GET", "HEAD") or (name or "").endswith(_LEFT_ALONE):
            return view(request, *args, **kwargs)

        def run(attempt: Attempt) -> HttpResponse:
            reset = _attempt.set(attempt)
            try:
                return view(request, *args, **kwargs)
            finally:
                _attempt.reset(reset)

        attempt = Attempt()
        try:
            if EDIT in request.POST:
                return _form_again(request, run)
            if PREVIEW in request.POST:
                return _preview(request, run, attempt)
            with guarded_change(author_of(request)):
                return run(attempt)
        except GatewayError as refusal:
            _forget_messages(request)
            if attempt.has_form:
                return _form_again(request, run, refusal.message)
            messages.error(request, refusal.message)
            if isinstance(refusal, Outdated):
                return HttpResponseRedirect(request.get_full_path())
            return go_back(request)

    return respond


def _preview(
    request: HttpRequest, run: Callable[[Attempt], HttpResponse], attempt: Attempt
) -> HttpResponse:
    with previewing(author_of(request)) as preview:
        response = run(attempt)
    # A view redirects once it has saved. Anything else is a form with errors.
    if not isinstance(response, HttpResponseRedirect):
        return response
    _forget_messages(request)
    names = (name for name in request.POST if name not in (PREVIEW, "csrfmiddlewaretoken"))
    return page(
        request,
        "preview",
        _("Preview of this change"),
        impact=preview.impact,
        resent=posted(request, *names),
        can_edit=attempt.has_form,
        cancel_url=origin(request),
    )


def _form_again(
    request: HttpRequest, run: Callable[[Attempt], HttpResponse], refusal: str = ""
) -> HttpResponse:
    attempt = Attempt(is_held=True, refusal=refusal)
    with transaction.atomic():
        response = run(attempt)
        transaction.set_rollback(True)
    if attempt.has_form:
        return response
    _forget_messages(request)
    return go_back(request)


def _forget_messages(request: HttpRequest) -> None:
    """The view announced a success that has been rolled back."""
    request._messages = default_storage(request)  # type: ignore[attr-defined]
