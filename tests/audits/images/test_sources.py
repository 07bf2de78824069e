from audits.images import sources
from audits.images.sources import Digests, InMemory, identify
from descriptor_store.common.progress import silent


def test_processes_survey_files_as_one_does(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_SETTLED_NS", -(10**9))
    files = [tmp_path / f"{number}.jpg" for number in range(9)]
    for file in files:
        file.write_text(file.name)
    odd = [str(tmp_path / "3.JPG"), str(tmp_path / "absent.jpg"), str(tmp_path), "a\0b", InMemory("x", b"x")]
    given = [*map(str, files), *odd]
    digests, failures = identify(list(given), silent)
    files[5].write_text("changed")

    monkeypatch.setattr(sources, "_FEWEST_FOR_PROCESSES", 1)
    monkeypatch.setattr(sources, "_SURVEY_BATCH", 4)
    monkeypatch.setattr(sources, "cores", lambda: 2)
    found = Digests(list(given))
    assert found.is_known.tolist() == [number != 5 for number in range(10)] + [False] * 4
    assert (found.values[found.is_known] == digests[found.is_known]).all()
    assert found.failures == failures and [*failures] == [10, 11, 12]
