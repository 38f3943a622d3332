"""Runs one stage in one process. Knows no database and no cluster."""
