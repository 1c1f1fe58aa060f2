"""`simulate`: checks a request, splits it into tiles, runs them and labels the result."""
