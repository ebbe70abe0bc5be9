"""How good each node is beside the others of its model, and what traffic that earns it."""
