"""SQLite: the record, and the tables derived from it."""
