"""The agent-mem and agent-mem-daemon commands."""
