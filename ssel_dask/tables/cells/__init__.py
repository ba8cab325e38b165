"""What a cell says: a number, a limit, a date or a category."""
