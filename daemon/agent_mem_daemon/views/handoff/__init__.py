"""The handoff pack: which work it tells of, what it may quote, and what fits."""
