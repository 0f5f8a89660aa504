"""Wiring agent-mem into the coding agents and the login service."""
