"""Which code an advisory is about."""
