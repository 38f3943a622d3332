"""Bringing source into a task's folder without running any of it."""
