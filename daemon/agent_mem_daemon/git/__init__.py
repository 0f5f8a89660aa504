"""Asking git. It runs with a deadline, takes no optional locks and starts no monitor."""
