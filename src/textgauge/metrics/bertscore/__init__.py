"""BERTScore (Zhang et al., ICLR 2020)."""
