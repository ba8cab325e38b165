"""What people read: tables, CSV products and the HTML page, all rebuilt from the store."""
