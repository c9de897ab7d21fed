"""BLEURT: a rating predicted from the reference and the candidate read together."""
