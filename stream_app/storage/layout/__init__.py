"""What a snapshot says about the layout of its arrays, and how those of an earlier layout are loaded."""
