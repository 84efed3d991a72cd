"""`veinlock demo`: the real daemon on the simulated reader."""
