"""Reading and writing files: tables, JSON Lines, YAML, atomic writes and the state folder."""
