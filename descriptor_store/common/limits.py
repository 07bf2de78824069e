"""Input past these limits is refused at once. docs/data.md lists them for users."""

from descriptor_store.common.errors import WorkbenchError

DESCRIPTOR_FILE_BYTES = 128 * 2**20
TABLE_FILE_BYTES = 2**30
IMAGE_FILE_BYTES = 512 * 2**20
IMAGE_PIXELS = 256_000_000
JSON_DEPTH = 32
DESCRIPTORS = 1_000_000
TEXT_CHARACTERS = 2_000
IMAGES = 20_000_000
COLUMNS = 2_000
GROUPS = 2_000
GROUP_COLUMNS = 4
CONTROLS = 100


def check_limit(amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise WorkbenchError(f"{amount:,} {unit} is past the limit of {limit:,}")
