from django.db import Error as DatabaseFault
from django.http import HttpRequest, HttpResponse

from config.database import run_statement
from gateway.edge import json_response


def health(request: HttpRequest) -> HttpResponse:
    try:
        run_statement("SELECT 1 FROM policies_revision")
    except DatabaseFault:
        return json_response({"status": "error", "db": "error"}, status=503)
    return json_response({"status": "ok", "db": "ok"})
