"""A project's state, and the packs, verdicts and reports made from it."""
