"""Pages follow the browser's language. The API is always in English."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase
from django.middleware.locale import LocaleMiddleware
from django.utils import translation

Handler = Callable[[HttpRequest], HttpResponseBase]


def page_language(get_response: Handler) -> Handler:
    in_browsers_language = LocaleMiddleware(get_response)

    def answer(request: HttpRequest) -> HttpResponseBase:
        # Django would leave the language set for this thread's next request, which may be a
        # token's, and those pass through no middleware.
        with translation.override(settings.LANGUAGE_CODE, deactivate=True):
            if request.path_info.startswith("/api/"):
                return get_response(request)
            return in_browsers_language(request)  # type: ignore[return-value]

    return answer
