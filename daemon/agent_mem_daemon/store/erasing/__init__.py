"""Forgetting: erasing text, clearing its copies, and keeping it from coming back."""
