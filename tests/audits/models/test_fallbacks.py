import pytest
import torch

from audits.models.devices import is_out_of_memory
from audits.models.fallbacks import FallbackWarning, note_once
from workbench.cli.commands import doctor


def test_python_callers_are_warned_once():
    with pytest.warns(FallbackWarning) as caught:
        for text in ("slow", "slower", "slow"):
            note_once(text)
    assert [str(warning.message) for warning in caught] == ["slow", "slower"]


def test_a_command_prints_one_plain_line(cli, monkeypatch, recwarn):
    monkeypatch.setattr(doctor, "print_json", lambda _: [note_once("slow"), note_once("slow")])
    assert cli("cache", "--json").err == "note: slow\n"
    assert not recwarn


def test_a_full_device_is_told_from_other_errors():
    assert is_out_of_memory(torch.OutOfMemoryError())
    assert is_out_of_memory(RuntimeError("MPS backend out of memory (MPS allocated: 8.9 GB)"))
    assert is_out_of_memory(RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate"))
    assert not is_out_of_memory(RuntimeError("CUDA error: an illegal memory access was encountered"))
