"""Choose number types for an encoder, check them against fp32, and keep the choice."""
