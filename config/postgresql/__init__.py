"""Django's PostgreSQL backend, made to ride out a database that restarts or hangs."""
