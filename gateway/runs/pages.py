"""The workspace's pages for runs. The panel's script asks the same views for a run's card."""

from hashlib import sha256
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_POST, require_safe

from config.errors import Conflict, InvalidParams
from gateway.callers import Caller
from gateway.runs.access import operation
from gateway.runs.cards import card_of
from gateway.runs.execution import cancel_run, execute_run, needs_confirmation
from gateway.runs.models import RunState
from gateway.runs.planning import MAX_REQUEST_LENGTH, create_run
from gateway.runs.reading import outline, read_run
from gateway.runs.store import fetch_run, matching, runs_of
from gateway.workspace.pages import page

PAGE_SIZE = 20


class SelectionForm(forms.Form):
    ticket_id = forms.CharField(required=False, max_length=100, widget=forms.HiddenInput)
    customer_id = forms.IntegerField(
        required=False, min_value=1, max_value=2**63 - 1, widget=forms.HiddenInput
    )

    @property
    def selected(self) -> dict[str, Any]:
        self.is_valid()
        return {name: value for name, value in self.cleaned_data.items() if value}


class SearchForm(forms.Form):
    q = forms.CharField(label=gettext_lazy("Search"), required=False, max_length=200)
    state = forms.ChoiceField(
        label=gettext_lazy("State"),
        required=False,
        choices=[("", gettext_lazy("Any")), *RunState.choices],
    )


@require_safe
@page
def run_list(request: HttpRequest, caller: Caller) -> HttpResponse:
    form = SearchForm(request.GET, label_suffix="")
    is_valid = form.is_valid()
    with operation(caller, "list"), runs_of(caller.author.user_id) as runs:
        runs = matching(runs, form.cleaned_data["q"]) if is_valid else runs.none()
        if state := form.cleaned_data.get("state"):
            runs = runs.filter(state=state)
        shown = Paginator(runs, PAGE_SIZE).get_page(request.GET.get("page"))
        cards = [card_of(caller, outline(caller, run)) for run in shown]
    return render(request, "runs/list.html", {"form": form, "page": shown, "cards": cards})


@require_safe
@page
def run_page(request: HttpRequest, caller: Caller, run_id: UUID) -> HttpResponse:
    if _wants_card(request):
        with operation(caller, "read"):
            return _outcome(request, caller, run_id)
    return render(request, "runs/run.html", {"run": card_of(caller, read_run(caller, run_id))})


@require_POST
@page
def plan(request: HttpRequest, caller: Caller) -> HttpResponse:
    """A plan that only reads is run at once."""
    text = request.POST.get("request", "").replace("\r\n", "\n").strip()
    if not 0 < len(text) <= MAX_REQUEST_LENGTH:
        raise InvalidParams(_("Type a request of up to %d characters.") % MAX_REQUEST_LENGTH)
    body = {"request": text, "context": SelectionForm(request.POST).selected}
    # The back button brings a used form back, and its text may then be changed.
    key = sha256(f"{request.POST.get('key')!r} {body!r}".encode()).hexdigest()
    run, is_new = create_run(caller, body, key)
    if is_new and run.state == RunState.PLAN_READY and not needs_confirmation(caller, run):
        execute_run(caller, run.id, confirmed=False)
    return _outcome(request, caller, run.id)


@require_POST
@page
def decide(request: HttpRequest, caller: Caller, run_id: UUID, is_approval: bool) -> HttpResponse:
    try:
        if is_approval:
            execute_run(caller, run_id, confirmed=True)
        else:
            cancel_run(caller, run_id)
    except Conflict:
        if not _wants_card(request):
            messages.warning(request, _("This plan was no longer waiting, so nothing changed."))
    return _outcome(request, caller, run_id)


def _wants_card(request: HttpRequest) -> bool:
    return "X-Run-Card" in request.headers


def _outcome(request: HttpRequest, caller: Caller, run_id: UUID) -> HttpResponse:
    if not _wants_card(request):
        return redirect("runs:run", run_id)
    run = card_of(caller, outline(caller, fetch_run(caller.author.user_id, run_id)))
    is_in_panel = request.headers["X-Run-Card"] == "panel"
    response = render(request, "runs/card.html", {"run": run, "in_panel": is_in_panel})
    with runs_of(caller.author.user_id) as runs:
        response["X-Runs-Waiting"] = runs.filter(state=RunState.PLAN_READY).count()
    return response
