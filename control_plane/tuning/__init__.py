"""Searching prompt variants and temperatures for the recipe that does best on a list of cases."""
