"""What is needed to check a signature away from the server: no store, no secret key and no Django."""

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from meshgov.core.shapes import Shape


def is_signed(message: bytes, signature: str, public_key: str) -> bool:
    """Ed25519, with the key and the signature in hexadecimal."""
    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key)).verify(bytes.fromhex(signature), message)
    except (InvalidSignature, ValueError):
        return False
    return True


class Checkpoint(Shape):
    """The log up to one position, signed at `time`. Kept elsewhere, it exposes a log that was rewritten or cut."""

    position: int
    hash: str
    time: str
    public_key: str = ""
    signature: str = ""

    def message(self) -> bytes:
        return f"meshgov checkpoint 1\n{self.position}\n{self.hash}\n{self.time}".encode(errors="replace")

    def is_signed_by(self, public_key: str) -> bool:
        return is_signed(self.message(), self.signature, public_key)
