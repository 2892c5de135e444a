"""The names that people give to things."""

import unicodedata

from wattsplit.core.errors import InputError

MAX_NAME_LENGTH = 100


def check_name(name: str) -> str:
    """The name, with single spaces between its words."""
    name = " ".join(name.split())
    if not 0 < len(name) <= MAX_NAME_LENGTH or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise InputError(f"a name has 1 to {MAX_NAME_LENGTH} characters, and no control characters")
    return name
