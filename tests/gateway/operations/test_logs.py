import json
import logging

import pytest

from config.logs import JsonFormatter, request_id

SECRET = "egw_planted"


def line(logger, message, *arguments, error=None, **extra):
    failure = error and (type(error), error, error.__traceback__)
    record = logging.getLogger(logger).makeRecord(
        logger, logging.ERROR, "", 0, message, arguments, failure, extra=extra
    )
    return JsonFormatter().format(record)


def test_our_own_line_has_its_fields_and_the_request_id():
    reset = request_id.set("abc")
    logged = json.loads(line("gateway.jobs", "Sealed %d rows.", 3, job="seal"))
    request_id.reset(reset)
    assert logged.pop("time").endswith("Z")
    assert logged == {
        "level": "ERROR",
        "logger": "gateway.jobs",
        "message": "Sealed 3 rows.",
        "request_id": "abc",
        "job": "seal",
    }


def test_an_exception_is_logged_by_kind_and_place_without_its_text():
    with pytest.raises(KeyError) as raised:
        {}[SECRET]
    logged = line("gateway.jobs", "Failed.", error=raised.value)
    assert SECRET not in logged
    assert json.loads(logged)["error"] == "KeyError"
    assert json.loads(logged)["at"][0].startswith("test_logs.py:")


@pytest.mark.parametrize(
    ("logger", "message"),
    [
        ("axes", ("Failed for %s", SECRET)),
        ("django.security.DisallowedHost", (f"Invalid host {SECRET}",)),
        ("_granian", (f"The application raised\nKeyError: {SECRET}",)),
        ("library", (KeyError(SECRET),)),
    ],
)
def test_a_librarys_line_holds_none_of_its_data(logger, message):
    assert SECRET not in line(logger, *message, request=SECRET)
