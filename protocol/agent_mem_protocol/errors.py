"""Errors that every surface shows as they are."""

# JSON-RPC codes of our own, outside the reserved range.
REFUSED_CODE = 1
UNAVAILABLE_CODE = 2


class Refusal(Exception):
    """A request that cannot be served. The message names the cause and the remedy."""


class NotFound(Refusal):
    """The named project, item or snapshot does not exist, or the caller may not see it."""


class Unavailable(Refusal):
    """The daemon or its database cannot be used until something outside is mended."""
