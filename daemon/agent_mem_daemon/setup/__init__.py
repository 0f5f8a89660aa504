"""Installing and checking: the login service, `doctor` and `smoke`."""
