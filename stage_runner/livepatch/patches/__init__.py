"""A fix as text: reading it, applying it, and finding what must be compiled again."""
