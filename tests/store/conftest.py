import pytest

from descriptor_store.history import Store
from tests.store.packs import birds


@pytest.fixture
def store():
    """The store that the command line also uses, holding birds@1."""
    with Store() as opened:
        opened.commit("birds", birds(), "Start")
        yield opened
