"""The state of the daemon itself."""
