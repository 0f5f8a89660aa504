"""The method table: every operation that tools, commands and HTTP routes can call."""
