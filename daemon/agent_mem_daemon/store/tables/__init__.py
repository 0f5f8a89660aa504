"""One module for each table, with the SQL that reads and writes it."""
