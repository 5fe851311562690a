"""Finding audit rows."""

from datetime import datetime

import orjson
from django.db.models import QuerySet

from audit.models import AuditLog


def search(
    *,
    user: str = "",
    tool: str = "",
    outcome: str = "",
    action: str = "",
    record: str = "",
    request_id: str = "",
    since: datetime | None = None,
    until: datetime | None = None,
) -> QuerySet[AuditLog]:
    """Newest first. The actions `filter` and `mask` select the calls that filtered or masked."""
    wanted = {
        "username": user,
        "tool_key": tool,
        "outcome": outcome,
        "request_id": request_id,
        "at__gte": since,
        "at__lte": until,
    }
    rows = AuditLog.objects.filter(**{name: value for name, value in wanted.items() if value})
    if action == "filter":
        rows = rows.filter(action="call", response_summary__filtered_count__gt=0)
    elif action == "mask":
        rows = rows.filter(action="call", response_summary__masked_fields__0__isnull=False)
    elif action:
        rows = rows.filter(action=action)
    if record:
        rows = rows.filter(response_summary__ids__icontains=orjson.dumps(record).decode())
    return rows
