"""The ways in which one signal can move another: known, learned or assumed."""
