"""The only code that touches libclang."""
