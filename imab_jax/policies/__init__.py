"""Policies, a file for each family."""
