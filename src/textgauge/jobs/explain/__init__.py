"""Say why one row scored as it did."""
