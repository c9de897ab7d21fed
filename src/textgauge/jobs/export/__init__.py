"""Write stored runs as flat tables, for Power BI, Excel or DuckDB."""
