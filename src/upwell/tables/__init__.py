"""Users' tables to and from a float matrix: column kinds and valid values."""
