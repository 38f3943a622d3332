"""Compiling a file before and after a fix, and comparing the object code."""
