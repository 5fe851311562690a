"""What every page of the console does alike."""

from typing import Any, cast

from django.contrib import admin
from django.http import HttpRequest, HttpResponseRedirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from accounts.models import User


def viewer(request: HttpRequest) -> User:
    """The admin behind a request that the site has let in."""
    return cast(User, request.user)


def page(request: HttpRequest, name: str, title: object, **context: Any) -> TemplateResponse:
    shared = admin.site.each_context(request)
    return TemplateResponse(request, f"console/{name}.html", {**shared, "title": title, **context})


def origin(request: HttpRequest) -> str:
    """The page that a POST was sent from: its `next`, or else its own address."""
    named = request.POST.get("next", "")
    is_ours = named.startswith(reverse("admin:index"))
    is_safe = is_ours and url_has_allowed_host_and_scheme(named, allowed_hosts=None)
    return named if is_safe else request.get_full_path()


def go_back(request: HttpRequest) -> HttpResponseRedirect:
    return HttpResponseRedirect(origin(request))


def posted(request: HttpRequest, *names: str) -> list[tuple[str, str]]:
    """The named values of a POST, for a page that will send them again."""
    return [(name, value) for name in names for value in request.POST.getlist(name)]
