"""Embedding prompts through the cache."""

from collections.abc import Iterable, Sequence

import numpy as np

from audits.arrays import Float32Array
from audits.cache import ShardTable, entry_folder, keys_of
from audits.models.backend import Model
from audits.models.devices import Runtime
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.progress import Progress
from descriptor_store.common.text import counted
from descriptor_store.pack import Pack

_BATCH = 512
_FEW, _MOST_KEPT = 256, 4096


class OverlongPrompts(WorkbenchError):
    """Prompts past the model's context, with their token counts. With a pack, it names the descriptor."""

    def __init__(self, counts: dict[str, int], context: int, pack: Pack | None = None) -> None:
        self.counts = counts
        prompt, count = next(iter(counts.items()))
        others = f" ({counted(len(counts) - 1, 'more is', 'more are')} too long)" if len(counts) > 1 else ""
        super().__init__(
            f"{_source_of(prompt, pack) if pack else repr(prompt)} makes a prompt of {count} tokens, "
            f"but the model reads only {context}; shorten it{others}"
        )


class PromptEmbedder:
    """One model's cache of prompts. An overlong one is an error, but for a control's random text."""

    def __init__(self, model: Model, runtime: Runtime, *, are_random: bool) -> None:
        self._model, self._runtime, self._are_random = model, runtime, are_random
        identity = [model.hash, "random"] if are_random else [model.hash]
        self._table = ShardTable(entry_folder("prompts", *identity), (np.float32, model.width))
        self._kept: dict[str, Float32Array] = {}

    def embed(self, prompts: Sequence[str], progress: Progress) -> Float32Array:
        """Small requests stay in memory: each edit asks for its class again, and a shard is read whole."""
        if not 0 < len(prompts) <= _FEW:
            return self._through_table(prompts, progress)
        if len(self._kept) > _MOST_KEPT:
            self._kept = {}
        kept = self._kept
        if missing := [prompt for prompt in prompts if prompt not in kept]:
            kept.update(zip(missing, self._through_table(missing, progress)))
        return np.array([kept[prompt] for prompt in prompts])

    def _through_table(self, prompts: Sequence[str], progress: Progress) -> Float32Array:
        keys = keys_of(prompt.encode(errors="backslashreplace") for prompt in prompts)
        vectors, found = self._table.get(keys)
        if found.all():
            return vectors
        places: dict[str, list[int]] = {}
        for index in np.flatnonzero(~found).tolist():
            places.setdefault(prompts[index], []).append(index)
        task = "Encoding random controls" if self._are_random else "Encoding prompts"
        progress(task, 0, len(places))
        tokens = self._tokens(places)
        ordered = sorted(tokens, key=tokens.__getitem__)  # Neighbours then share their beginnings.
        for start in range(0, len(ordered), _BATCH):
            batch = ordered[start : start + _BATCH]
            encoded = self._model.encode_text(batch, [tokens[prompt] for prompt in batch], self._runtime)
            self._table.put(keys[[places[prompt][0] for prompt in batch]], encoded)
            for prompt, vector in zip(batch, encoded):
                vectors[places[prompt]] = vector
            progress(task, start + len(batch), len(ordered))
        return vectors

    def _tokens(self, prompts: Iterable[str]) -> dict[str, list[int]]:
        context = self._model.context
        tokens = {prompt: self._model.tokenize(prompt) for prompt in prompts}
        overlong = {prompt: len(ids) for prompt, ids in tokens.items() if len(ids) > context}
        if overlong and not self._are_random:
            raise OverlongPrompts(overlong, context)
        return tokens | {prompt: tokens[prompt][: context - 1] + tokens[prompt][-1:] for prompt in overlong}


def _source_of(prompt: str, pack: Pack) -> str:
    """The descriptor or name behind one of a pack's prompts."""
    position = pack.all_prompts().index(prompt)
    row = next(row for row in pack.rows() if position < row.prompts.stop)
    if not row.variant.descriptors:
        return f"the name {row.name!r}"
    return f"the descriptor {row.variant.descriptors[position - row.prompts.start].text!r} of {row.name!r}"
