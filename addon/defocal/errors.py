"""The one exception that users are meant to read."""


class DefocalError(Exception):
    """Bad input or a missing prerequisite. The message is one line and names the cause."""
