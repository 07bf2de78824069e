from tests.descriptor_store.authoring.conftest import server, store

__all__ = ["server", "store"]
