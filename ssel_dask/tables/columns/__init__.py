"""Which column is what, and how features become numbers."""
