"""Text and other sparse counts."""
