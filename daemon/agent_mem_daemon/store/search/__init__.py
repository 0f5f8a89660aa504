"""The full-text index, and what it holds for each turn and note."""
