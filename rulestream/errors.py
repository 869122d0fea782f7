"""The errors that users see. Each message is one line that names the cause and, where there is one, the remedy."""


class RulestreamError(Exception):
    """The job could not be done."""


class UsageError(RulestreamError, ValueError):
    """An option or argument is wrong, missing or at odds with another."""
