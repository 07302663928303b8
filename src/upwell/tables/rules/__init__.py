"""Rules that the real rows keep: found or declared, and imposed on new rows."""
