"""Keys derived from the secret key, one for each use."""

import base64
import hashlib
import hmac

from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings

from meshgov.core.errors import Unavailable


def derived_key(use: str) -> bytes:
    return hmac.digest(settings.SECRET_KEY.encode(), f"meshgov:{use}".encode(), "sha256")


def _fernet() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(derived_key("secrets")))


def encrypt(text: str) -> str:
    return _fernet().encrypt(text.encode()).decode()


def decrypt(token: str) -> str:
    try:
        return _fernet().decrypt(token).decode()
    except InvalidToken:
        detail = "A stored secret was encrypted with another secret key. Restore that key, or enter the secret again."
        raise Unavailable("wrong-secret-key", detail) from None


def token_digest(token: str) -> str:
    """For API keys and one-time links. They are 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
