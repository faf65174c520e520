from tests.daemon.conftest import rig

__all__ = ["rig"]
