"""The result tables, each declared with its columns."""
