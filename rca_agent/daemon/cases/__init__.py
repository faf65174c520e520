"""Incidents as cases and files that outlive them."""
