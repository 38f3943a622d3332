"""What a project depends on, and those releases' code."""
