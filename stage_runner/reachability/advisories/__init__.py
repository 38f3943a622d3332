"""Which advisories apply to the dependencies."""
