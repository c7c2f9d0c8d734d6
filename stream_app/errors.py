"""The one exception for faults that a user can cause and fix."""


class CowatchError(Exception):
    """Names the cause and, where there is one, the way out. The command line prints it as one line."""
