"""What textgauge keeps on disk for users: runs, monitors' stores, the files of a filter, and the result cache."""
