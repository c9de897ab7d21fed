"""Score logs as they grow, and alert when they get worse than a baseline. `job.py` joins the parts."""
