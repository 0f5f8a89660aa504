"""Stated limits. Input past one is refused at once."""

MAX_MESSAGE_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 64
MAX_CONNECTIONS = 512
