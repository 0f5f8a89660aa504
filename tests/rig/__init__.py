"""Runs the real hosts against a scripted model, in a network namespace that has only loopback."""
