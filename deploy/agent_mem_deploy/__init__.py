"""Templates of the login service, filled in by agent_mem_daemon.setup.login_service."""
