from tests.daemon.conftest import night, rig

__all__ = ["night", "rig"]
