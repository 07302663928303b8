"""A folder for each kind of data that is more than a table."""
