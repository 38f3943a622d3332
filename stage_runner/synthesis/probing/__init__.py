"""Learning ownership and preconditions by running calls under observation."""
