"""Runs libFuzzer over many harnesses within a budget, through crashes, with CPU going where it gains most."""
