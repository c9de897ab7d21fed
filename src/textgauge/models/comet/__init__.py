"""COMET's regression checkpoints on our encoder, without Lightning."""
