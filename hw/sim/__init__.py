"""A whole simulated reader."""
