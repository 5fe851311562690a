"""What adapters and errors say in English to models, in the words that a page shows people.

A text that the catalogue lacks, such as a connector's own, is shown as it is.
"""

import re
from itertools import groupby

from django.utils.text import camel_case_to_spaces, capfirst
from django.utils.translation import gettext, gettext_lazy, pgettext

from config import errors
from tools.registry import registry

# Contexts in the catalogue, since a field or a value may be spelt like some other message.
FIELD, VALUE = "field", "value"

_SPELT_OUT = {
    "mom": "monthly",
    "pct": "(%)",
    "prev": "previous",
    "q": "search",
    "sla": "SLA",
    "url": "URL",
    "urls": "URLs",
}
_HEADINGS = {
    errors.InvalidParams: gettext_lazy("Something needs correcting"),
    errors.Forbidden: gettext_lazy("Not allowed"),
    errors.ToolDenied: gettext_lazy("Not allowed"),
    errors.ArgumentDenied: gettext_lazy("Not allowed"),
    errors.NotFound: gettext_lazy("Not found"),
    errors.RateLimited: gettext_lazy("Too many tries"),
    errors.UpstreamRejected: gettext_lazy("The system refused this"),
    errors.UpstreamError: gettext_lazy("The system failed"),
    errors.UpstreamTimeout: gettext_lazy("The system did not answer in time"),
    errors.Unavailable: gettext_lazy("Not available right now"),
    errors.OutcomeUnknown: gettext_lazy("Outcome unknown"),
}


def prose(text: str) -> str:
    """A name, a description or an error's message."""
    return gettext(text).replace("`", "")


def tool_name(key: str) -> str:
    tool = registry().tools.get(key)
    return gettext(tool.display_name) if tool else key


def first_sentence(description: str) -> str:
    """The rest of a tool's description is advice for a model."""
    return re.split(r"(?<=\.) (?=[A-Z])|(?<=。)", prose(description))[0]


def error_heading(code: str) -> str:
    """It is in the reader's language even where the message, made of parts, is not."""
    headings = (heading for kind, heading in _HEADINGS.items() if kind.code == code)
    return str(next(headings, gettext("That did not work")))


def english_label(path: str) -> str:
    words = re.split(r"[._\s]+", camel_case_to_spaces(path))
    spelt_out = (_SPELT_OUT.get(word, word) for word, _repeats in groupby(words))
    return str(capfirst(" ".join(spelt_out).strip()))


def field_label(path: str) -> str:
    """For a field of a result, or an argument."""
    return pgettext(FIELD, english_label(path))


def value_label(value: str) -> str:
    """For one of an argument's choices, or a code such as a status. Never for free text."""
    return pgettext(VALUE, value)
