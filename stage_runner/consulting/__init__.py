"""A stage's dealings with a model: posing questions, asking them, and reading the answers."""
