"""An encoder that says whether an answer is right."""
