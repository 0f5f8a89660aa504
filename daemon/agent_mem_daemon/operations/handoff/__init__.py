"""Going on with work: the pack, open work, the completion check, the board and hooks."""
