"""Import and export pages, to mix into a model's admin class."""

from base64 import b64decode, b64encode
from itertools import chain
from typing import Any, ClassVar

from django import forms
from django.contrib import admin, messages
from django.contrib.sessions.backends.db import SessionStore
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, path, re_path, reverse
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from audit.log import Event, append
from config.errors import GatewayError, InvalidParams
from gateway.console.exchange import files
from gateway.console.exchange.entries import EntryResource
from gateway.console.exchange.importing import import_file
from gateway.console.exchange.resources import TextResource
from gateway.console.exchange.users import UserResource
from gateway.console.guarded import author_of
from gateway.console.pages import page, viewer

UPLOAD_SECONDS = 30 * 60
FORMATS = {
    "csv": (files.write_csv, "text/csv; charset=utf-8"),
    "xlsx": (files.write_xlsx, "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
}


class UploadForm(forms.Form):
    file = forms.FileField(
        label=gettext_lazy("File"), widget=forms.FileInput({"accept": ".csv,.xlsx,.tsv,.txt"})
    )


class Exchange(admin.ModelAdmin):  # type: ignore[type-arg]
    resource_class: ClassVar[type[TextResource]]
    import_help: ClassVar[Any]

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.plain_change_list = self.change_list_template or "admin/change_list.html"
        self.change_list_template = "console/exchange_list.html"  # type: ignore[misc]

    def get_urls(self) -> list[URLPattern]:
        name, wrap = f"{self.opts.app_label}_{self.opts.model_name}", self.admin_site.admin_view
        return [
            path("import/", wrap(self.import_view), name=f"{name}_import"),
            re_path(r"^export\.(csv|xlsx)$", wrap(self.export_view), name=f"{name}_export"),
            *super().get_urls(),
        ]

    def _resource(self, request: HttpRequest) -> TextResource:
        return self.resource_class(viewer(request).role_keys)

    def _list_url(self) -> str:
        return reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_changelist")

    def import_view(self, request: HttpRequest) -> HttpResponse:
        resource, author = self._resource(request), author_of(request)
        form, context = UploadForm(), dict[str, Any]()
        try:
            if "cancel" in request.POST:
                _take_upload(request)
                return redirect(self._list_url())
            if "upload" in request.POST:
                if (content := _take_upload(request)) is None:
                    raise InvalidParams(_("The preview has expired. Choose the file again."))
                report = import_file(resource, content, author)
                counts = {"created": report.created, "updated": report.updated}
                told = _("Imported: %(created)d new, %(updated)d changed.") % counts
                messages.success(request, told)
                return redirect(self._list_url())
            if request.method == "POST":
                form = UploadForm(request.POST, request.FILES)
            if form.is_valid():
                content = form.cleaned_data["file"].read(files.MAX_BYTES + 1)
                context["report"] = import_file(resource, content, author, preview=True)
                context["upload"] = _keep_upload(request, content)
        except GatewayError as error:
            context["problems"] = error.message.splitlines()
        context |= {
            "opts": self.opts,
            "form": form,
            "list_url": self._list_url(),
            "help": self.import_help,
            "required": resource.key_columns,
            "optional": resource.columns,
            "max_rows": files.most_rows(),
            "max_megabytes": files.MAX_MEGABYTES,
        }
        return page(request, "import", _("Import: %s") % self.opts.verbose_name_plural, **context)

    def export_view(self, request: HttpRequest, kind: str) -> HttpResponse:
        """The rows that the list's filters select."""
        try:
            selected = self.get_changelist_instance(request).queryset.order_by().values("pk")
        except admin.options.IncorrectLookupParameters:
            return redirect(f"{self._list_url()}?e=1")
        if selected[files.MAX_ROWS :].exists():
            told = _("An export holds up to %d rows. Filter the list first.") % files.MAX_ROWS
            messages.error(request, told)
            return redirect(f"{self._list_url()}?{request.GET.urlencode()}")
        resource = self._resource(request)
        rows = self.model._default_manager.filter(pk__in=selected).order_by(*resource.key_columns)
        dataset = resource.export(rows)
        asked = {"model": self.opts.model_name, "format": kind}
        summary = {"row_count": len(dataset)}
        append(Event(author_of(request), "export", request=asked, response_summary=summary))
        write, content_type = FORMATS[kind]
        name = f"{self.opts.model_name}-{timezone.localdate()}.{kind}"
        headers = {"Content-Disposition": content_disposition_header(True, name)}
        return HttpResponse(write(chain([dataset.headers], dataset)), content_type, headers=headers)


def _keep_upload(request: HttpRequest, content: bytes) -> str | None:
    """Between preview and import the file waits in the database, where any replica finds it."""
    SessionStore.clear_expired()
    kept = SessionStore()
    kept.update({"for": [str(request.user.pk), request.path], "file": b64encode(content).decode()})
    kept.set_expiry(UPLOAD_SECONDS)
    kept.create()
    return kept.session_key


def _take_upload(request: HttpRequest) -> bytes | None:
    key = request.POST.get("upload", "")
    kept = SessionStore(key if key.isalnum() else None)
    if kept.get("for") != [str(request.user.pk), request.path]:
        return None
    kept.delete()
    return b64decode(kept["file"])


class UserExchange(Exchange):
    resource_class = UserResource
    import_help = gettext_lazy(
        "A column that the file leaves out is left alone, and an empty cell empties the value. "
        "The roles column lists all of a person's roles, separated by spaces."
    )


class EntryExchange(Exchange):
    resource_class = EntryResource
    import_help = gettext_lazy(
        "Give people by username. A value is pinned, an empty cell follows the upstream, and "
        "(nobody) pins an attribute to nobody. A column that the file leaves out is left alone."
    )
