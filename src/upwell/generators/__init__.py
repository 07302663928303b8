"""The methods, on float matrices alone: fit once, then sample in seeded blocks."""
