"""Requests, results and artifact models: all that the control plane knows of a stage."""
