"""Trains a bundle, and promotes a model that is better."""
