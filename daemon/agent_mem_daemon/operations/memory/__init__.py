"""Searching, opening and stating what is remembered."""
