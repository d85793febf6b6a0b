"""Where rows live. All storage offers one operation: apply to each block, add the results."""
