"""The inspector's pages and the HTTP API, as views of the method table."""
