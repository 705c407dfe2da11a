"""Export of views as images, CSV, Python code and HTML reports."""
