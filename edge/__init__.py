"""veinlock: a door that opens for one finger."""
