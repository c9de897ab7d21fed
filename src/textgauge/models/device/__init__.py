"""What the CPU or GPU can do, and how work reaches it."""
