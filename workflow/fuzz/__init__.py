"""The graph of a fuzz task: its state, budgets, steps and routes."""
