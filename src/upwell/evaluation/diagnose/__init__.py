"""What suits a table."""
