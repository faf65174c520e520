"""The stacks. Each module's `build(site, seed)` starts one, and says what can happen to it."""

NAMES = ("classic", "queue", "deep", "hotrod")


def is_sealed(stack: str, seed: int) -> bool:
    """No answer on a sealed recording is looked at until a ranker is frozen, so that none is tuned to it."""
    return stack == "queue" or (stack == "deep" and seed % 3 == 0)
