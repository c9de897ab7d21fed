"""Stand-ins for other tools, with their arguments and their results."""
