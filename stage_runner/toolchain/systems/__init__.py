"""One module per build system. Each ends in a recipe: what to compile, and which headers are public."""
