"""Studies with their labels. Files are the truth; the SQLite index only remembers what was read from them."""
