"""Spectra of counts."""
