"""The SQL database, SQLite or PostgreSQL: connections, transactions and migrations."""
