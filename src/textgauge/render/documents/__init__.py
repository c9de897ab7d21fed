"""The document of each kind of result: `document` gives its tables, and `page` its whole report."""
