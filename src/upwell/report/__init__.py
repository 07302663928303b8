"""Plots and pages, drawn from plain summary data."""
