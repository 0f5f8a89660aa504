"""The stdio relay that hosts launch. Standard library only; knows no tool."""
