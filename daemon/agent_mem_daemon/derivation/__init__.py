"""The fold, which turns a project's record into items: facts, then stated items, then hints."""
