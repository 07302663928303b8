"""Estimators of intrinsic dimension."""
