"""Array building blocks that know nothing of bandits. docs/design.md says why each one exists."""
