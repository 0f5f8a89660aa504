"""What is read from a project: the pack, the verdict, health and search."""
