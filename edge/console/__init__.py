"""A page in the administrator's browser. It runs the doors' own commands, and holds no rule itself."""
