"""One reader for each host's transcript format."""
