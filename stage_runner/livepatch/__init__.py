"""Turning a kernel fix into a live-patch module, and proving it in a virtual machine."""
