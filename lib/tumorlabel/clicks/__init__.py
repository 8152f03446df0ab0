"""Prompts, the zoom, and the simulated annotator."""
