"""Stages as processes on this machine, each in a bubblewrap sandbox."""
