"""Brings a newly wired door into service, and checks one that is."""
