"""Saves incidents as cases for evaluation, and as report files."""
