"""The objective on rows: what each block adds to a gradient, a Hessian or an epoch of steps."""
