"""The kernel to be patched: getting it, and what is known of it before any fix."""
