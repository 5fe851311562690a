"""A token issuer whose discovery document and keys the static upstream serves."""

import time
import uuid

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from benchmarks.upstream import Upstream

AUDIENCE = "benchmark"


def token_claims(subject: str, *, issuer: str, audience: str) -> dict[str, str | int]:
    now = int(time.time())
    lifetime = {"iat": now, "exp": now + 24 * 3600}
    return {"iss": issuer, "aud": audience, "sub": subject, "jti": str(uuid.uuid4()), **lifetime}


class Issuer:
    def __init__(self, upstream: Upstream) -> None:
        self.url = upstream.url
        self.jwks_url = f"{self.url}/jwks"
        self._key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        public = RSAAlgorithm.to_jwk(self._key.public_key(), as_dict=True)
        upstream.publish("/jwks", {"keys": [{**public, "kid": "1", "alg": "RS256"}]})
        upstream.publish(
            "/.well-known/openid-configuration", {"issuer": self.url, "jwks_uri": self.jwks_url}
        )

    def token(self, subject: str) -> str:
        claims = token_claims(subject, issuer=self.url, audience=AUDIENCE)
        return jwt.encode(claims, self._key, "RS256", headers={"kid": "1"})
