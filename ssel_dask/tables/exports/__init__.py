"""Steps that turn tables, as laboratories and databases export them, into one row for each sample."""
