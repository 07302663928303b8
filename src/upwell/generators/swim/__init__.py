"""SWIM: new rows on the majority's density contours."""
