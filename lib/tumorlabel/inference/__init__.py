"""Runs a bundle fast."""
