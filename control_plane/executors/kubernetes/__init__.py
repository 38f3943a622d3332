"""Runs each stage as a Kubernetes Job."""
