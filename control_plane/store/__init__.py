"""The database: the only truth about tasks. SQLite on a laptop, Postgres in a cluster."""
