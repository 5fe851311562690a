"""A local OpenID Connect provider, with Casdoor's routes and claims or with a standard one's."""

import base64
import hashlib
import html
import json
import secrets
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

CLIENT, SECRET, CHAT, ORGANIZATION = "gateway-app", "gateway-secret", "chat-app", "example-org"
AUTHORIZE, TOKEN = "/login/oauth/authorize", "/api/login/oauth/access_token"
DISCOVERY, KEYS, LOGOUT = "/.well-known/openid-configuration", "/.well-known/jwks", "/api/logout"
# As the value of a claim or a header, this leaves it out.
ABSENT = object()


@cache
def private_key(name, algorithm="RS256"):
    if algorithm == "ES256":
        return ec.generate_private_key(ec.SECP256R1())
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def _present(values):
    return {name: value for name, value in values.items() if value is not ABSENT}


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.kid, self.key, self.algorithm = "cert-one", private_key("one"), "RS256"
        # What a test may change: the discovery document, and the claims of every token.
        self.discovery, self.claims = {}, {}
        # None, "error", "garbage", "hang" or "cut".
        self.fault = None
        self.hits = Counter()
        self.codes, self.issued, self.signed_out = {}, [], []
        self.released = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *raised):
        self.released.set()
        self.shutdown()
        self.server_close()

    @property
    def environment(self):
        return {
            "OIDC_ISSUER": self.url,
            "OIDC_CLIENT_ID": CLIENT,
            "OIDC_CLIENT_SECRET": SECRET,
            "OIDC_ORGANIZATION": ORGANIZATION,
            "OIDC_TRUSTED_CLIENTS": CHAT,
        }

    def token(self, sub, *, client=CHAT, header=None, key=None, **changes):
        now = int(time.time())
        claims = {
            "iss": self.url,
            "sub": sub,
            "aud": [client],
            "azp": client,
            "iat": now,
            "nbf": now,
            "exp": now + 3600,
            "jti": secrets.token_hex(8),
            "owner": ORGANIZATION,
            "tokenType": "access-token",
            "preferred_username": f"person-{sub}",
            "totpSecret": "PLANTED-TOTP-SECRET",
        }
        payload = json.dumps(_present(claims | self.claims | changes)).encode()
        headers = _present({"kid": self.kid} | (header or {}))
        self.issued.append(jwt.api_jws.encode(payload, key or self.key, self.algorithm, headers))
        return self.issued[-1]

    def approve(self, authorization_url, sub):
        """Sign `sub` in, and return the address to which the browser is sent back."""
        asked = dict(parse_qsl(urlsplit(authorization_url).query))
        assert (asked["client_id"], asked["code_challenge_method"]) == (CLIENT, "S256")
        code = secrets.token_hex(8)
        self.codes[code] = (sub, asked)
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        provider, address = self.server, urlsplit(self.path)
        provider.hits[address.path] += 1
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()))
        if provider.fault == "hang":
            provider.released.wait(30)
        if provider.fault == "cut":
            self.close_connection = True
        elif provider.fault in ("error", "garbage"):
            self.send(502 if provider.fault == "error" else 200, "<h1>Maintenance</h1>")
        elif address.path == DISCOVERY:
            paths = {"authorization_endpoint": AUTHORIZE, "token_endpoint": TOKEN}
            paths |= {"issuer": "", "jwks_uri": KEYS, "end_session_endpoint": LOGOUT}
            listed = {name: provider.url + path for name, path in paths.items()}
            self.send(200, _present(listed | provider.discovery))
        elif address.path == KEYS:
            algorithm = jwt.get_algorithm_by_name(provider.algorithm)
            key = algorithm.to_jwk(provider.key.public_key(), as_dict=True)
            self.send(200, {"keys": [key | {"kid": provider.kid, "use": "sig"}]})
        elif address.path == AUTHORIZE and form:
            self.send(302, "", provider.approve(self.path, form["sub"]))
        elif address.path == AUTHORIZE:
            action = html.escape(self.path)
            self.send(200, f'<form method="post" action="{action}"><input name="sub"></form>')
        elif address.path == TOKEN:
            self.send(*self.redeem(form))
        elif address.path == LOGOUT:
            provider.signed_out.append(query := dict(parse_qsl(address.query)))
            self.send(302, "", query["post_logout_redirect_uri"])
        else:
            self.send(404, {})

    do_POST = do_GET

    def redeem(self, form):
        provider = self.server
        if provider.discovery.get("token_endpoint_auth_methods_supported"):
            credentials = f"{form['client_id']}:{form.get('client_secret')}"
        else:
            credentials = base64.b64decode(self.headers.get("Authorization", "")[6:]).decode()
        if credentials != f"{CLIENT}:{SECRET}":
            return 401, {"error": "invalid_client"}
        sub, asked = provider.codes.pop(form["code"], (None, {}))
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        proof = (base64.urlsafe_b64encode(digest).decode().rstrip("="), form["redirect_uri"])
        if proof != (asked.get("code_challenge"), asked.get("redirect_uri")):
            return 400, {"error": "invalid_grant"}
        token = provider.token(sub, client=CLIENT, **{"nonce": asked["nonce"]} | provider.claims)
        return 200, {"access_token": token, "id_token": token, "token_type": "Bearer"}

    def send(self, status, body, location=None):
        is_page = isinstance(body, str)
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "text/html" if is_page else "application/json")
            if location:
                self.send_header("Location", location)
            self.end_headers()
            self.wfile.write((body if is_page else json.dumps(body)).encode())
