"""Sends one request, once. It follows no redirect, so the token goes to one address only."""

from collections.abc import Mapping
from typing import Any

import requests

from enterprise_gateway_client.errors import ERROR_OF_CODE, GatewayError, NoAnswer


class Transport:
    def __init__(self, url: str, token: str, timeout: float) -> None:
        self._url, self._token, self._timeout = url.rstrip("/"), token.strip(), timeout
        self.session = requests.Session()
        # As a plain header, the token would be replaced by an entry in ~/.netrc.
        self.session.auth = self._sign

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def send(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Mapping[str, str | None] | None = None,
        key: str | None = None,
    ) -> Any:
        headers = {"Accept": "application/json"} | ({"Idempotency-Key": key} if key else {})
        try:
            response = self.session.request(
                method,
                f"{self._url}/api/{path}",
                params=query,
                json=body,
                headers=headers,
                timeout=self._timeout,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            raise NoAnswer(f"The request failed: {error}", idempotency_key=key) from error
        status = response.status_code
        try:
            answer = response.json()
            if 200 <= status < 300:
                return answer
            told = answer["error"]
            failure = ERROR_OF_CODE.get(told["code"], GatewayError)(
                told["message"], told["code"], status, told["request_id"], told["details"], key
            )
        except (ValueError, LookupError, TypeError):
            message = f"{self._url} answered HTTP {status}, but not as the gateway does."
            failure = NoAnswer(message, status=status, idempotency_key=key)
        raise failure
