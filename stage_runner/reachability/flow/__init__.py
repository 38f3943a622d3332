"""Following imports, values and calls from the project into its dependencies."""
