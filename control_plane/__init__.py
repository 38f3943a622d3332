"""The service and the CLI. Owns the database; knows no compiler."""
