from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse


def run_page(request: HttpRequest, run_id: UUID) -> HttpResponse:
    raise Http404
