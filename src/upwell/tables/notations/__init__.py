"""Numbers, dates and booleans held as text, in a file or in a frame."""
