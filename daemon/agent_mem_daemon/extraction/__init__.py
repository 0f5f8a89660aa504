"""Extraction: pure functions that derive items and their status changes from turns."""

from agent_mem_daemon.extraction.summary import summarize_session
from agent_mem_daemon.extraction.terms import matching_terms

__all__ = ["matching_terms", "summarize_session"]
