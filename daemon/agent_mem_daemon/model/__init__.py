"""Turns, acts and items, and the rules that hold for them. No I/O."""
