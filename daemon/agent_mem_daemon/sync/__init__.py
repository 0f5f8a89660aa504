"""Keeping several machines' memories alike through a shared folder. See docs/sync.md."""
