"""Editing the hosts' settings files."""
