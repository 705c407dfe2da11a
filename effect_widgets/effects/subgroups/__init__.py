"""Groups of rows, and the rules that describe them."""
