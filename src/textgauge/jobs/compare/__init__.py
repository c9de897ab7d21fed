"""Tell whether systems score worse than a base, and where. `job.py` has the steps, and the other files one each."""
