"""Choose the best of each row's candidates."""
