"""Making a module of the changed code, tied to the symbols of the running kernel."""
