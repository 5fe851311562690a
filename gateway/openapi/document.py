"""One caller's OpenAPI document."""

from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.urls import reverse

from gateway import published
from gateway.openapi.wording import spelled_out
from gateway.rest.schema import add_errors
from tools.shapes import Tool

ANSWER_SCHEMA = {
    "type": "object",
    "required": ["data", "meta"],
    "properties": {
        "data": {"description": "An array for a list, otherwise an object."},
        "meta": {"type": "object"},
    },
}


def document_of(tools: Iterable[Tool]) -> dict[str, Any]:
    folder = reverse("openapi-tools").rpartition("/")[0]
    return add_errors(
        {
            "openapi": "3.1.0",
            "info": {
                "title": published.TITLE,
                "version": published.VERSION,
                "description": published.INSTRUCTIONS,
            },
            "servers": [{"url": settings.PUBLIC_URL + folder}],
            "security": [{"bearer": []}],
            "paths": {f"/{tool.published_name}": {"post": _operation(tool)} for tool in tools},
            "components": {"securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}}},
        }
    )


def _operation(tool: Tool) -> dict[str, Any]:
    answer = {"application/json": {"schema": ANSWER_SCHEMA}}
    return {
        "operationId": tool.published_name,
        "summary": tool.display_name,
        "description": tool.description,
        "requestBody": {
            "required": bool(tool.input_schema.get("required")),
            "content": {"application/json": {"schema": spelled_out(tool.input_schema)}},
        },
        "responses": {"200": {"description": "What the caller may see.", "content": answer}},
    }
