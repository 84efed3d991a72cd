"""Cameras, lights, relay and inputs."""
