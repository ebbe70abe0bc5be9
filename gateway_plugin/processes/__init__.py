"""What the worker processes of one gateway share, and how a child ends with its parent."""
