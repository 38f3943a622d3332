"""Writing harnesses from what is known of a library."""
