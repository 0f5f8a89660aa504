"""Answering a plain question from the index."""
