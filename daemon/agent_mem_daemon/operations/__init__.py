"""The method table. Tools, commands and HTTP routes are views of it."""
