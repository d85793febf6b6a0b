"""What the data and a run can tell: curvature, findings, sweeps and standard errors."""
