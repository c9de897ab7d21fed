"""Score rows, store the run, and open it again."""
