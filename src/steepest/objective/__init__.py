"""What is minimized: families, penalties and standardization. Nothing here sees a row."""
