"""What textgauge keeps on disk for users: run folders and the result cache."""
