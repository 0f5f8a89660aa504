"""Getting turns in: transcripts, generic events and Codex notify."""
