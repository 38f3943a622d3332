"""A model's part in a fuzz task: what it is asked, and the gates that its answers have to pass."""
