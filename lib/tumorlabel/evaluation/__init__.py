"""Metrics, statistics, reports and the papers' experiments."""
