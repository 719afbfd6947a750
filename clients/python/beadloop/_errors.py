class InputError(ValueError):
    """Something that the caller can mend: an argument, a file or a request."""
