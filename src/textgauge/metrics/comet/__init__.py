"""COMET: a rating predicted from one vector each for the source, the translation and the reference."""
