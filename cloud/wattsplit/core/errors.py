class InputError(ValueError):
    """Something that the user gave is wrong. The message is one line, and names the cause."""
