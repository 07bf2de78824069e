"""Which model runs which pack."""

from collections.abc import Sequence

from audits.engine import Engine
from audits.models.backend import ModelChoice, find_model
from audits.options import PAPER_MODELS, ModelOptions
from descriptor_store.common.errors import WorkbenchError
from descriptor_store.common.progress import Progress
from descriptor_store.common.text import listing
from descriptor_store.pack import Pack


class Engines:
    """An engine for each model that a study needs, all with the same options. Each is made once."""

    def __init__(self, running: ModelOptions, progress: Progress) -> None:
        self._running, self._progress = running, progress
        self._made: dict[object, Engine] = {}

    def named(self, model: ModelChoice) -> Engine:
        running = self._running
        engine = self._made.get(model) or Engine(
            model,
            device=running.device,
            precision=running.precision,
            decoder=running.decoder,
            progress=self._progress,
        )
        return self._made.setdefault(model, engine)

    def of(self, *packs: Pack) -> Engine:
        """The chosen model, else the packs' own. A pack that names none runs the default one."""
        if self._running.model:
            return self.named(self._running.model)
        names = list(dict.fromkeys(pack.model for pack in packs)) or [None]
        if len(names) > 1 and len({find_model(name).hash for name in names}) > 1:
            raise WorkbenchError(
                f"the packs run different models, {listing([name or 'the default one' for name in names])}; "
                "give both one with --model, or audit the change of model itself with --across-models"
            )
        return self.named(names[-1])

    def of_pair(self, before: Pack, after: Pack, across_models: bool) -> tuple[Engine, Engine]:
        """One engine for both packs or, `across_models`, the model of each."""
        if not across_models:
            return (self.of(before, after),) * 2
        if self._running.model:
            raise WorkbenchError("--model gives both packs one model, and --across-models each its own")
        return self.of(before), self.of(after)

    def to_compare(self, models: Sequence[str], packs: int) -> list[Engine]:
        """The engines of these models. By default none for several packs, and the paper's for one."""
        if not all(models):
            raise WorkbenchError("leave no model's name blank")
        if models and self._running.model:
            raise WorkbenchError(
                "--model gives all packs one model, and --models several; give one of the two"
            )
        if self._running.model:
            return [self.of()]
        return [*map(self.named, models or (PAPER_MODELS if packs == 1 else ()))]
