"""What can be known of a library without running it."""
