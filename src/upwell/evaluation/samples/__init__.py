"""Real and new rows side by side, for a person to judge."""
