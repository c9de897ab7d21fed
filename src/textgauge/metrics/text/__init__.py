"""What several metrics need to know about a text, such as its language."""
