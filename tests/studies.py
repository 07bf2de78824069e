"""Use cases that have no function in the Python API."""

from audits.options import ModelOptions
from audits.study import Study
from descriptor_store.history import Store


def export(ref, path, format_name=None, model=None, **options):
    with Store() as store:
        return Study(store, running=ModelOptions(model)).export(ref, path, format_name, **options)
