"""Which known vulnerabilities in a Python project's dependencies its code can reach. Nothing is ever executed."""
