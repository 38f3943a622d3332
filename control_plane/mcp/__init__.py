"""Harrow as a Model Context Protocol server."""
