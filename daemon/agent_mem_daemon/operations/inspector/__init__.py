"""What only the inspector asks for."""
