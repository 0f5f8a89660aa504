"""The per-user daemon and its command line."""
