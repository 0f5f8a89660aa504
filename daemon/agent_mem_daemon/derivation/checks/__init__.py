"""Test, build and lint runs: finding them in a command line, and telling how they went."""
