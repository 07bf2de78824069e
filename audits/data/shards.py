"""WebDataset tar shards, read in place."""

import tarfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from audits.data.folders import has_image_suffix, may_be_image
from audits.images.sources import Member, Source, read_source
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.tables import Table

_HEADER = ["path", "key", "part", "label", "split"]


def read_shards(root: Path, shards: Sequence[str]) -> tuple[Table, list[Source], list[str]]:
    """Each key's image with the label in its `.cls` file; and the masks and the like that were left out."""
    rows = []
    sources: list[Source] = []
    spare = []
    for shard in shards:
        with located(shard):
            samples: dict[str, list[tuple[str, str, Member]]] = defaultdict(list)
            for name, member in _members(str((root / shard).absolute())):
                folder, slash, file = name.rpartition("/")
                stem, _, part = file.partition(".")
                samples[folder + slash + stem].append((name, part, member))
            for key, files in samples.items():
                label = next((read_source(member) for _, part, member in files if part == "cls"), b"")
                files = [file for file in files if may_be_image(file[0])]
                best = max((_rank(name, part) for name, part, _ in files), default=None)
                for name, part, member in files:
                    if _rank(name, part) == best:
                        text = label.decode(errors="replace").strip()
                        rows.append((f"{shard}/{name}", key, part, text, shard.rpartition("/")[0]))
                        sources.append(member)
                    else:
                        spare.append(f"{shard}/{name}")
    columns = [[row[index] for row in rows] for index in range(len(_HEADER))]
    return Table([*_HEADER], columns, range(1, len(rows) + 1)), sources, spare


def check_one_image_each(table: Table) -> None:
    """Refuse a labelled key that still has two images, as one may be the other's mask."""
    rows = zip(*map(table.column, ("path", "part", "label")))
    samples = [(path.removesuffix(part), part) for path, part, label in rows if label]
    for sample, count in Counter(sample for sample, _ in set(samples)).most_common(1):
        if count > 1:
            parts = sorted({part for other, part in samples if other == sample})
            raise WorkbenchError(
                f"{sample}{parts[0]} and {sample}{parts[1]} have one key; "
                f"choose the images with --where part={parts[0]}"
            )


def _rank(name: str, part: str) -> tuple[bool, bool]:
    """How likely a file is its key's image: `k.jpg` before `k.seg.png`, and that before `k.pth`."""
    return has_image_suffix(name), "." not in part


def _members(archive: str) -> list[tuple[str, Member]]:
    try:
        with tarfile.open(archive, "r:") as tar:
            files = [
                item for item in tar if item.isfile() and not item.name.rpartition("/")[2].startswith(".")
            ]
            # tarfile takes a cut or damaged header for the end, which would drop the images after it.
            if (
                any(read_source(Member(archive, tar.offset, 512)))
                or Path(archive).stat().st_size <= tar.offset
            ):
                raise tarfile.ReadError("it is cut short or damaged")
    except (OSError, tarfile.TarError) as error:
        raise WorkbenchError(f"not a whole, uncompressed tar file: {error}") from error
    return [(item.name.removeprefix("./"), Member(archive, item.offset_data, item.size)) for item in files]
