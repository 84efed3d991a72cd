"""The solids, in build123d."""
