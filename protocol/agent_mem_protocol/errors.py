"""The error that every surface shows as it is."""


class Refusal(Exception):
    """A request that cannot be served. The message names the cause and the remedy."""


class NotFound(Refusal):
    """The named project, item or snapshot does not exist, or the caller may not see it."""


class Unavailable(Refusal):
    """The daemon or its database cannot be used until something outside is mended."""
