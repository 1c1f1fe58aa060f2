"""Pure functions of counts: running statistics, estimators, confidence radii and the KL projection."""
