"""New rows along the minority class's own manifold."""
