"""Saved runs and the metrics derived from them."""
