"""The daemon process: lifecycle, transport and MCP."""
