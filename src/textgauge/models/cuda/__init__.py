"""What makes the encoder quick on an NVIDIA GPU. Each part stands in for plain PyTorch, and is checked against it."""
