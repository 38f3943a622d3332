"""What we ask a model, a folder for each skill, and the means of asking it."""
