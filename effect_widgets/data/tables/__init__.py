"""The user's table: its adapters, rows and segments."""
