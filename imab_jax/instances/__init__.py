"""Bandit problems: the true laws, drawing from them, and the statistics that each kind keeps for a player."""
