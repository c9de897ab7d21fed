"""Examples that are made from the given ones, so that their labels are known."""
