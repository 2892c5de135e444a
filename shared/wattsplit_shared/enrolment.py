"""Enrolment codes: a one-time secret, then the fingerprint of the service's certificate authority, if any."""

import binascii
import hashlib

# A certificate from the service's own authority always carries this name, so it verifies at any address.
SERVER_NAME = "wattsplit.internal"
SECRET_DIGITS = 16
_FINGERPRINT_DIGITS = 24


def fingerprint(authority_der: bytes) -> str:
    return binascii.hexlify(hashlib.sha256(authority_der).digest()).decode()[:_FINGERPRINT_DIGITS]


def make_code(secret: str, authority_der: "bytes | None") -> str:
    digits = secret + (fingerprint(authority_der) if authority_der else "")
    return "-".join(digits[i : i + 4] for i in range(0, len(digits), 4))


def split_code(code: str) -> "tuple[str, str]":
    """The secret and the fingerprint (empty if there is none) of a code as a person typed it."""
    digits = "".join(code.lower().replace("-", " ").split())
    lengths = (SECRET_DIGITS, SECRET_DIGITS + _FINGERPRINT_DIGITS)
    if len(digits) not in lengths or any(digit not in "0123456789abcdef" for digit in digits):
        raise ValueError("an enrolment code has 4 or 10 groups of four characters, 0-9 and a-f")
    return digits[:SECRET_DIGITS], digits[SECRET_DIGITS:]
