"""Bringing records in and out: events, imports and exports."""
