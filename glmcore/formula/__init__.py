"""R's model formulas. Their text is parsed into a tree and interpreted; none of it is ever run as Python."""
