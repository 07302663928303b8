"""Splits and metrics. Nothing here knows a sampler."""
