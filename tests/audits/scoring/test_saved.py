from dataclasses import replace

import numpy as np
import pytest

from audits.cache import cache_folder
from audits.scoring import saved
from audits.scoring.matrix import ImageMatrix
from audits.scoring.numpy_backend import HostImages
from audits.scoring.prototypes import Prototypes
from descriptor_store import edits
from tests.synthetic import World


@pytest.fixture
def scored(monkeypatch, tmp_path):
    """The number of scores in each product."""
    monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(saved, "FEWEST_SCORES", 1)
    counts, blocks = [], HostImages.blocks

    def counting(self, prototypes):
        counts.append(len(self.vectors) * len(prototypes))
        return blocks(self, prototypes)

    monkeypatch.setattr(HostImages, "blocks", counting)
    return counts


@pytest.fixture
def world():
    return World(classes=40, variants=1, images=2000)


def work_for(world, images, pack, scored):
    """The share of all scores that the right winners took."""
    prototypes = world.engine.prototypes(pack)
    wanted = ImageMatrix(images.vectors).top1(prototypes)
    scored.clear()
    found = world.engine.winners(replace(images), prototypes)
    assert (found.rows == wanted.rows).all() and (found.classes == wanted.classes).all()
    np.testing.assert_allclose(found.scores, wanted.scores, atol=1e-6)
    return sum(scored) / (len(images.vectors) * len(prototypes))


def test_an_edit_starts_from_the_nearest_saved_result(world, scored):
    images = replace(world.collection().images, maker="model")
    edited = edits.add_descriptor(world.pack, "c1", "one more")
    assert work_for(world, images, world.pack, scored) == 1
    assert work_for(world, images, world.pack.baseline(), scored) == 1
    assert 0 < work_for(world, images, edited, scored) < 0.2
    assert 0 < work_for(world, images, edits.remove_class(edited, "c0"), scored) < 0.2
    assert work_for(world, images, world.pack.baseline(), scored) == 0


def test_other_vectors_start_over(world, scored):
    images = replace(world.collection().images, maker="model")
    work_for(world, images, world.pack, scored)
    turned = replace(images, vectors=images.vectors[::-1])
    for other in (
        replace(turned, maker="another"),
        replace(turned, maker=None),
        replace(turned, digests=images.digests[::-1].copy()),
        replace(turned, failures={3: "gone"}),
    ):
        assert work_for(world, other, world.pack, scored) == 1


def test_a_damaged_file_is_not_believed_and_few_are_kept(world, scored):
    images = replace(world.collection().images, maker="model")
    work_for(world, images, world.pack, scored)
    [file] = cache_folder().glob("images/*/*.npz")
    content = file.read_bytes()
    for place in range(300, len(content) - 600, 997):
        file.write_bytes(content[:place] + bytes([content[place] ^ 0x40]) + content[place + 1 :])
        work_for(world, images, world.pack, scored)
    for number in range(12):
        work_for(world, images, edits.set_offset(world.pack, "c1", number / 100), scored)
    assert len([*file.parent.iterdir()]) == 8


def test_winners_are_exact_however_they_are_reached():
    """The two rows differ by less than float32 can add to their scores."""
    random = np.random.default_rng(0)
    images = (random.normal(size=(4000, 512)) / 23).astype(np.float16)
    vectors = np.tile((random.normal(size=512) / 23).astype(np.float16), (2, 1))
    vectors[:, 7] = [0, 6e-8]
    padded = np.concatenate([vectors, -vectors[:1] / np.arange(2, 8, dtype=np.float16)[:, None]])
    prototypes = Prototypes(padded, np.float32([1, 1, *[0] * 6]), np.arange(8))
    matrix, wanted = ImageMatrix(images), (images[:, 7] > 0).astype(int).tolist()
    assert matrix.top1(prototypes).rows.tolist() == wanted
    earlier = prototypes.take(np.array([0, *range(2, 8)]))
    assert matrix.top1(prototypes, (earlier, matrix.top1(earlier))).rows.tolist() == wanted
