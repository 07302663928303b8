"""Plots, pages and tables of text. What they show is worked out in the layers above."""
