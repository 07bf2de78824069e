import io
import tarfile

import pyarrow
from pyarrow import parquet

from audits.data import read_dataset
from audits.data.groups import groupings
from audits.data.labels import Classes, match_labels
from audits.options import DataOptions
from descriptor_store.pack import Pack, PackClass


def classes(*names):
    return Classes(Pack(tuple(map(PackClass, names))))


def read(tmp_path, content, name="manifest.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_dataset(tmp_path / name, DataOptions(**options))


def labels_of(data, *names):
    return [names[index] for index in match_labels(data, classes(*names)).classes]


def groups_of(data, *by):
    return [[own.names[code] for code in own.codes] for own in groupings(data, by)]


def parquet_bytes(columns):
    output = io.BytesIO()
    parquet.write_table(pyarrow.table(columns), output)
    return output.getvalue()


def touch(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(path)


def write_shard(path, files):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
