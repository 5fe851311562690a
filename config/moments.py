"""Times as people type them."""

from contextlib import suppress
from datetime import date, datetime, time

from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

# An expiry is shown and exported in whole seconds, so one with a fraction would not come back.
LAST_SECOND = time(23, 59, 59)


def check_year(moment: date | None) -> None:
    """Nearer to the calendar's ends, a change of time zone overflows."""
    if moment and not 1900 <= moment.year < 9999:
        raise ValidationError(_("Give a year from 1900 to 9998."))


def read_moment(text: str, *, day_at: time = time.min) -> datetime:
    """A date alone means `day_at` on that day, and a time without a zone is in `TIME_ZONE`."""
    moment = datetime.fromisoformat(text)
    with suppress(ValueError):
        moment = datetime.combine(date.fromisoformat(text), day_at)
    check_year(moment)
    return moment if moment.tzinfo else timezone.make_aware(moment)
