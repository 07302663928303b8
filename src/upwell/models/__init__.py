"""Classifiers that resample inside their own fit."""
