"""Comparison of methods, and diagnosis of a table."""
