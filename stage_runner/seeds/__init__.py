"""First seeds and dictionaries, from what the repository and its built objects already hold."""
