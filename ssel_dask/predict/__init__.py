"""The one assembly of predictions, for a table's own rows and for new ones."""
