"""Tell whether systems score worse than a base, and where."""
