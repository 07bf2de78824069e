"""The use cases. The command line, the Python API and the app all work through a `Study`.

Each use case imports its own parts, so that `classify` does not wait for SciPy and the reports.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from audits.arrays import Float32Array, Mask
from audits.cache import entry_folder
from audits.data import Data, Dataset, read_dataset
from audits.data.gathering import Images, gather, one_image
from audits.data.labels import Classes, match_labels
from audits.embedding.ranks import Embedded, embed_share, share_of_job
from audits.embedding.saving import npy_bytes, vectors_output
from audits.engine import Engine
from audits.engines import Engines
from audits.holdout.collection import Collection
from audits.holdout.collector import Collector
from audits.holdout.ledger import Ledger, unrecorded_notes
from audits.images.batches import picture_of
from audits.images.given import GivenImage
from audits.options import DataOptions, ModelOptions
from audits.predict.classify import Predictions, class_scores, classify_images
from audits.predict.explain import Explanation, explain_image
from audits.predict.search import TOP, Search, query_for, search_collection
from audits.scoring.numpy_backend import widen
from descriptor_store import refs
from descriptor_store.common import limits
from descriptor_store.common.errors import WorkbenchError, located
from descriptor_store.common.local_paths import expanded
from descriptor_store.common.outputs import Guard
from descriptor_store.common.progress import Progress, silent
from descriptor_store.history import Store, Version
from descriptor_store.history.database import other_than_default
from descriptor_store.pack import Pack
from descriptor_store.refs import Ref, Resolved

if TYPE_CHECKING:
    from pandas import DataFrame

    from audits.compare.audit import AuditOptions
    from audits.compare.findings import Audit, Audits
    from audits.compare.flips import Flipped
    from audits.compare.invocation import Invocation
    from audits.compare.predictions import Side
    from audits.compare.versions import Compared
    from audits.data.check import Checked
    from audits.export.exporting import Exported
    from audits.holdout.dev import DevSet
    from audits.improve.loop.improving import ImproveOptions
    from audits.improve.suggest import Suggested
    from audits.improve.tuning.saving import Tuned
    from audits.improve.tuning.selection import Tuning
    from audits.improve.weak_slices import WeakSlices
    from audits.improve.worth import Appraisal
    from audits.reports.audit.files import ReportFile
    from audits.reports.improvement import Improved
    from descriptor_store.providers import Provider


class Study:
    """A store, a data set and the models that see it. Each is read or loaded on first use, and then kept.

    No method shows how single images fare before the store has recorded it. Threads may share a study.
    """

    def __init__(
        self,
        store: Store,
        data: Data | None = None,
        *,
        by: str | Sequence[str] = (),
        cluster: str | None = None,
        reading: DataOptions | None = None,
        running: ModelOptions | None = None,
        progress: Progress = silent,
    ) -> None:
        self.store = store
        self._origin, self._reading = data, reading or DataOptions()
        self._by, self._cluster = [by] if isinstance(by, str) else list(by), cluster
        self._running, self._progress = running or ModelOptions(), progress
        self._ledger = Ledger(store)
        self._embedding = threading.RLock()
        self._engines = Engines(self._running, progress)
        self._collectors: dict[Engine, Collector] = {}
        self._dev_sets: dict[tuple[Engine, str, str | None], DevSet] = {}

    @cached_property
    def data(self) -> Dataset:
        if self._origin is None:
            raise WorkbenchError("this needs a data set")
        return read_dataset(self._origin, self._reading)

    @property
    def invocation(self) -> Invocation:
        from audits.compare.invocation import Invocation

        has_words = isinstance(self._origin, str | Path) and isinstance(
            self._reading.vectors, str | Path | None
        )
        return Invocation(
            str(self._origin) if has_words else None,
            self._by,
            self._cluster,
            self._reading,
            self._running,
            other_than_default(self.store.path),
        )

    def resolve(self, ref: Ref) -> Resolved:
        return refs.resolve(ref, self.store)

    def load(self, ref: Ref) -> Pack:
        """A pack to take out of the store, with the record of all images that were seen under it."""
        return self._ledger.with_seen(self.resolve(ref)).pack

    def engine(self, *packs: Pack) -> Engine:
        """The one model that runs these packs."""
        return self._engines.of(*packs)

    def collection(self, engine: Engine) -> Collection:
        with self._embedding:
            return self._collector(engine).whole()

    def dev(self, ref: Ref, salt: str | None = None) -> DevSet:
        """The dev images, recorded as seen under this pack."""
        from audits.holdout.dev import DevSet

        source = self.resolve(ref)
        engine = self.engine(source.pack)
        key = (engine, source.version.pack if source.version else source.label, salt)
        with self._embedding:
            if key not in self._dev_sets:
                match_labels(self.data, Classes(source.pack))
                pack = self._ledger.with_seen(source).pack
                dev = DevSet(engine, self._collector(engine).for_dev(pack, salt), pack, salt)
                self._ledger.show_dev([source], dev.collection, dev.record)
                self._dev_sets[key] = dev
        return self._dev_sets[key]

    def show(self, dev: DevSet, beside: Resolved) -> None:
        """Record that a dev set, or a part of one, is also seen under a pack that it is compared with."""
        self._ledger.show_dev([beside], dev.collection, dev.record)

    def growing_dev(self, ref: Ref, salt: str | None = None) -> Iterator[DevSet]:
        """Ever larger random parts of `dev` while it is embedded, and last the whole. Each is recorded."""
        from audits.holdout.dev import DevSet

        source = self.resolve(ref)
        engine, pack = self.engine(source.pack), self._ledger.with_seen(source).pack
        match_labels(self.data, Classes(pack))
        with self._embedding:
            parts = self._collector(engine).dev_parts(pack, salt)
        while True:
            with self._embedding:
                if (part := next(parts, None)) is None:
                    break
                dev = DevSet(engine, part.collection, pack, salt, part)
                self._ledger.show_dev([source], dev.collection, dev.record)
            yield dev
        yield self.dev(source, salt)

    def check(self, ref: Ref | None = None) -> Checked:
        from audits.data.check import check_data

        return check_data(
            self.data, None if ref is None else self.resolve(ref).pack, self._by, self._progress
        )

    def embed(self, output: str | Path | None = None, *, force: bool = False) -> Embedded:
        """Fill the cache. `output` is a file for the vectors."""
        if self.data.vectors is not None:
            raise WorkbenchError("this makes the model's own vectors; leave out --vectors")
        engine, guard = self.engine(), self._guard([], force, self.data.files)
        if file := output and vectors_output(expanded(output)):
            guard.check(file)
            if share_of_job()[1] > 1:
                raise WorkbenchError("a rank has only its share of the vectors; save them after the job")
        result = embed_share(engine.embed_images, self.data.sources, self.data.paths)
        if file:
            guard.write(file, npy_bytes(self.image_vectors()))
        return result

    def image_vectors(self) -> Float32Array:
        """A unit vector for each image, and zeros for one that cannot be read."""
        return widen(self.collection(self.engine()).images.vectors)

    def classify(self, ref: Ref, images: Images, *, top: int = 1, multi: bool = False) -> Predictions:
        source, gathered = self.resolve(ref), gather(images, self._reading)
        predictions, digests = classify_images(self.engine(source.pack), source.pack, gathered, top, multi)
        self._ledger.show_images(source, digests)
        return predictions

    def class_scores(self, ref: Ref, images: Images) -> DataFrame:
        """Each image's score for each class, by its path or by the index of the DataFrame that it is in."""
        source, gathered = self.resolve(ref), gather(images, self._reading)
        scores, digests = class_scores(self.engine(source.pack), source.pack, gathered)
        self._ledger.show_images(source, digests)
        return scores

    def explain(
        self,
        ref: Ref,
        image: GivenImage,
        *,
        rival: str | None = None,
        picture: str | Path | None = None,
        force: bool = False,
    ) -> Explanation:
        from audits.reports.explain import pictures

        source, (name, file) = self.resolve(ref), one_image(image)
        pack, guard = source.pack, self._guard([source], force, [Path(file)] if isinstance(file, str) else [])
        if output := picture and pictures.picture_output(picture, "explanation"):
            guard.check(output)
        explanation, digests = explain_image(self.engine(pack), pack, name, file, rival)
        self._ledger.show_images(source, digests)
        if output:
            with located(name):
                photo = picture_of(file, digests[0])
            guard.write(output, pictures.encoded(pictures.explanation_picture(explanation, photo), output))
        return explanation

    def search(
        self,
        ref: Ref | None,
        name: str,
        *,
        descriptors: Sequence[str] = (),
        with_name: bool = True,
        top: int = TOP,
        sheet: str | Path | None = None,
        open_holdout: bool = False,
        force: bool = False,
    ) -> Search:
        """Rank images. Where the pack has a holdout in this data, only dev images, unless `open_holdout`."""
        from audits.reports.explain import pictures

        sources = [] if ref is None else [self._ledger.with_seen(self.resolve(ref))]
        pack = sources[0].pack if sources else None
        if top < 1:
            raise WorkbenchError("ask for at least 1 result")
        guard = self._guard(sources, force, self.data.files)
        if output := sheet and pictures.picture_output(sheet, "contact sheet"):
            guard.check(output)
            limits.check_limit(min(top, len(self.data)), pictures.SHEET_IMAGES, "images on a contact sheet")
        query = query_for(pack, name, descriptors, with_name)
        engine = self.engine(query)
        engine.prototypes(query)  # Prompts are checked before the long wait for the images.
        collection = self.collection(engine)
        dev = self._ledger.show_ranking(sources, collection, open_holdout)
        result = search_collection(engine, collection, pack, query, top, dev)
        if output:
            guard.write(output, pictures.encoded(pictures.contact_sheet(result, collection), output))
        return result

    def audit(
        self,
        after: Ref,
        before: Ref | None = None,
        *,
        options: AuditOptions | None = None,
        reports: Sequence[ReportFile] = (),
        force: bool = False,
        on_verdict: Callable[[Audit], object] | None = None,
    ) -> Audit:
        """Compare two packs, record the result, and save its reports. No `before` means class names.

        `on_verdict` gets the recorded audit before its controls start.
        """
        from audits.compare.audit import AuditOptions, run_audit, with_controls
        from audits.compare.predictions import with_grouping
        from audits.improve.weak_slices import slice_grouping

        (earlier, later), options = self._pair(before, after), options or AuditOptions()
        self._guard([earlier, later], force, self.data.files).check(*(file.output for file in reports))
        engines = self._engines.of_pair(earlier.pack, later.pack, options.across_models)
        sides = self._sides([earlier, later], engines)
        if options.slices:
            slices = slice_grouping(engines[1], sides[1].collection, Classes(later.pack, earlier.pack))
            sides = with_grouping(*sides, slices)
        result = run_audit(self.store, *sides, options, self.invocation)
        if on_verdict:
            on_verdict(result)
        result = with_controls(result, engines[1], options)
        for file in reports:
            self.report(result, file, force=force)
        return result

    def compare_models(self, ref: Ref, models: Sequence[str] = ()) -> Audits:
        """Class names against descriptors, for each model. The pack counts as tried on each."""
        from audits.compare.assessment import assess
        from audits.compare.findings import Audits
        from audits.compare.predictions import predict
        from audits.compare.trials import keep_candidates

        sources = self._pair(None, ref)
        pairs = [self._sides(sources, (engine, engine)) for engine in self._engines.to_compare(models, 1)]
        for _, after in pairs:
            keep_candidates(self.store, [after])
        return Audits(assess(predict(*pair)) for pair in pairs)

    def compare(self, packs: Sequence[Ref], models: Sequence[str] = ()) -> Compared:
        """Each pack on each model, or on its own. One pack stands beside class names, as in the paper."""
        from audits.compare.trials import keep_candidates
        from audits.compare.versions import all_classes, compare_versions

        if not packs:
            raise WorkbenchError("name at least one pack")
        sources = self._pair(None, packs[0]) if len(packs) == 1 else [*map(self.resolve, packs)]
        engines = self._engines.to_compare(models, len(packs))
        runs = [(source, engine) for engine in engines for source in sources]
        match_labels(self.data, all_classes([source.pack for source in sources])[0])
        sides = self._embedded(runs or [(source, self.engine(source.pack)) for source in sources])
        result = compare_versions(sides)
        keep_candidates(self.store, sides)
        return result

    def flips(
        self,
        after: Ref,
        before: Ref | None = None,
        *,
        output: str | Path | None = None,
        labels: Path | None = None,
        across_models: bool = False,
        force: bool = False,
    ) -> Flipped:
        """Count changed predictions. `output` is a sheet of them to write, and `labels` a filled one."""
        from audits.compare import flip_sheet
        from audits.compare.flips import Changes, conclude, count_flips
        from audits.compare.trials import keep_candidates

        sources = self._pair(before, after)
        guard = self._guard(sources, force, [*self.data.files, *filter(None, [labels])])
        if output:
            guard.check(flip_sheet.sheet_output(output))
        table = flip_sheet.read_sheet(labels, self._reading.encoding) if labels else None
        engines = self._engines.of_pair(sources[0].pack, sources[1].pack, across_models)
        sides = self._embedded([*zip(sources, engines)])
        changes = Changes(*sides)
        filled = flip_sheet.match_sheet(changes, labels, table) if labels and table else None
        if output:
            if changes.flipped.any():
                shown = changes.flipped | changes.guided
                self._ledger.show_flips(sources, changes.collection, changes.classes, shown)
            # Asked again, as someone may have saved labels in it during the wait.
            guard.write(flip_sheet.sheet_output(output), flip_sheet.render_sheet(changes, filled))
        if filled is None:
            return count_flips(changes)
        result = conclude(changes, flip_sheet.labels_of(changes, filled))
        keep_candidates(self.store, sides[1:])
        return result

    def report(self, audit: Audit, file: ReportFile, *, force: bool = False) -> None:
        from audits.reports.audit import markdown, page, per_image

        guard = self._guard(audit.images.sides, force, audit.images.collection.data.files)
        guard.check(file.output)
        if file.format == "markdown":
            data = markdown.render(audit).encode()
        else:
            shown = self.browsable(audit, open_holdout=file.shows_holdout)
            data = (
                per_image.render(audit)
                if file.format == "csv"
                else page.render(self.engine_behind(audit), audit, shown, file).encode()
            )
        guard.write(file.output, data)

    def image_frame(self, audit: Audit) -> DataFrame:
        """A row for each image of an audit. That opens the holdout, as the CSV report does."""
        from audits.reports.audit import per_image

        self.browsable(audit, open_holdout=True)
        return per_image.frame(audit)

    def browsable(self, audit: Audit, *, open_holdout: bool = False) -> Mask:
        """The images of an audit that may be shown: the dev images or, if asked, the audited ones."""
        images = audit.images
        if open_holdout:
            self._ledger.show_all(images.sides, audit.data.hash)
            return images.audited
        dev = self._ledger.dev_images(images.sides, images.collection, images.labels.column)
        assert dev is not None
        return dev & images.classes.in_both[images.labels.classes]

    def engine_behind(self, audit: Audit) -> Engine:
        """The model that made an audit, which explains its images."""
        engine = self._engines.named(self._running.model or audit.model.name)
        if engine.model.hash != audit.model.hash:
            raise WorkbenchError(f"the model {audit.model.name} has changed since the audit; run it again")
        return engine

    def worth(self, ref: Ref, *, only: str | None = None, salt: str | None = None) -> Appraisal:
        from audits.improve.worth import appraise

        source = self.resolve(ref)
        if only is not None:
            source.pack.class_index(only)  # A typing mistake fails before the wait for the images.
        dev = self.dev(source, salt)
        result = appraise(dev, dev.score(source.pack), only)
        return replace(result, notes=[*result.notes, *unrecorded_notes(source)])

    def slices(
        self,
        ref: Ref,
        *,
        vocabulary: str | Path | None = None,
        sheet: str | Path | None = None,
        everything: bool = False,
        salt: str | None = None,
        force: bool = False,
    ) -> WeakSlices:
        """Groups of look-alike dev images, the weakest first. `everything` puts them all on the sheet."""
        from audits.improve.vocabulary import Vocabulary, read_entries
        from audits.improve.weak_slices import rank_slices
        from audits.reports.explain import pictures
        from audits.reports.slices import slices_sheet

        source = self.resolve(ref)
        added = [] if vocabulary is None else read_entries(vocabulary)
        inputs = [*self.data.files, *([] if vocabulary is None else [expanded(vocabulary)])]
        guard = self._guard([source], force, inputs)
        if output := sheet and pictures.picture_output(sheet, "contact sheet"):
            guard.check(output)
        match_labels(self.data, Classes(source.pack))
        words = Vocabulary.embed(self.engine(source.pack), added)  # Checked before the wait for the images.
        dev = self.dev(source, salt)
        result = rank_slices(dev, dev.score(source.pack), words)
        if output:
            picture = slices_sheet(result, dev.collection, everything=everything)
            guard.write(output, pictures.encoded(picture, output))
        return replace(result, notes=[*result.notes, *unrecorded_notes(source)])

    def suggest(
        self,
        name: str,
        providers: Sequence[Provider],
        *,
        only: str | None = None,
        cells: int = 5,
        salt: str | None = None,
        hint: str | None = None,
        fresh: bool = False,
        cancel: threading.Event | None = None,
    ) -> Suggested:
        from audits.improve.suggest import suggest_edits

        source = refs.loaded(self.store, self.store.head(name))
        if only is not None:
            source.pack.class_index(only)
        return suggest_edits(
            self.store,
            name,
            self.dev(source, salt),
            providers,
            cells=cells,
            only=only,
            hint=hint,
            fresh=fresh,
            progress=self._progress,
            cancel=cancel,
        )

    def tune(
        self,
        ref: Ref,
        save_as: str | None = None,
        *,
        salt: str | None = None,
        message: str | None = None,
        overwrite: bool = False,
        unprotected: bool = False,
        cancel: threading.Event | None = None,
    ) -> Tuned:
        from audits.improve.tuning.saving import Tuned, log_message
        from audits.improve.tuning.selection import tune_pack

        source, dev = self._to_fit(ref, save_as, salt, overwrite)
        tuning = tune_pack(dev, source.pack, unprotected=unprotected, progress=self._progress, cancel=cancel)
        message = message or log_message("Tune", source, tuning)
        saved = None if save_as is None else self._save_fit(save_as, source, dev, tuning, message, overwrite)
        return Tuned(source.label, source.version, tuning, saved)

    def improve(
        self,
        ref: Ref,
        save_as: str,
        options: ImproveOptions | None = None,
        *,
        salt: str | None = None,
        message: str | None = None,
        overwrite: bool = False,
        cancel: threading.Event | None = None,
    ) -> Improved:
        """Improve a pack on dev, save it as the pack `save_as`, and audit it once on the holdout."""
        from audits.compare.audit import AuditOptions
        from audits.improve.loop.improving import ImproveOptions, improve_pack
        from audits.improve.loop.screening import turned_down
        from audits.improve.tuning.saving import log_message
        from audits.reports.improvement import Improved
        from descriptor_store.authoring.queue import enqueue

        source, dev = self._to_fit(ref, save_as, salt, overwrite)
        refused = turned_down(self.store, {save_as, source.version.pack if source.version else save_as})
        found = improve_pack(
            self.store,
            dev,
            source.pack,
            options or ImproveOptions(),
            turned_down=refused,
            progress=self._progress,
            cancel=cancel,
        )
        message = message or log_message("Improve", source, found.tuning)
        saved = self._save_fit(save_as, source, dev, found.tuning, message, overwrite)
        waiting = (
            enqueue(self.store, saved, found.flagged, guided_by=dev.record).proposals if found.flagged else []
        )
        result = refs.loaded(self.store, saved)
        audit = self.audit(result, source, options=AuditOptions(controls=0))
        return Improved(source, saved, result.pack, found, waiting, audit)

    def export(
        self,
        ref: Ref,
        path: str | Path,
        format_name: str | None = None,
        *,
        lossy: bool = False,
        dataset: str | None = None,
        force: bool = False,
    ) -> Exported:
        """Write a pack to a file, with the record of all images that were seen under it."""
        from audits.export.exporting import export_pack

        source = self._ledger.with_seen(self.resolve(ref))
        return export_pack(
            self.store,
            source,
            expanded(path),
            self._guard([source], force),
            format_name=format_name,
            lossy=lossy,
            model=self._running.model,
            dataset=dataset,
            engines=self._engines,
        )

    def _collector(self, engine: Engine) -> Collector:
        if engine not in self._collectors:
            others = {other.model.hash for other in self._collectors} - {engine.model.hash}
            if others and self.data.vectors is not None:
                raise WorkbenchError("--vectors are those of one model, and this needs several")
            self._collectors[engine] = Collector(engine, self.data, self._by, self._cluster)
        return self._collectors[engine]

    def _pair(self, before: Ref | None, after: Ref) -> list[Resolved]:
        """Two packs to set side by side. No `before` means the bare class names."""
        later = self.resolve(after)
        return [refs.class_names_of(later) if before is None else self.resolve(before), later]

    def _sides(self, sources: Sequence[Resolved], engines: Sequence[Engine]) -> tuple[Side, Side]:
        # All that can be checked is, before the long wait for the images.
        match_labels(self.data, Classes(sources[1].pack, sources[0].pack))
        before, after = self._embedded([*zip(sources, engines)])
        return before, after

    def _embedded(self, runs: Sequence[tuple[Resolved, Engine]]) -> list[Side]:
        from audits.compare.predictions import Side

        for source, engine in reversed(runs):
            with located(source.label):
                engine.prototypes(source.pack)
        return [Side(source, engine, self.collection(engine)) for source, engine in runs]

    def _to_fit(
        self, ref: Ref, save_as: str | None, salt: str | None, overwrite: bool
    ) -> tuple[Resolved, DevSet]:
        from audits.improve.tuning.saving import check_target

        source = self._ledger.with_seen(self.resolve(ref))
        if save_as is not None:
            check_target(self.store, save_as, source, overwrite)  # Before the long wait.
        return source, self.dev(source, salt)

    def _save_fit(
        self, name: str, source: Resolved, dev: DevSet, tuning: Tuning, message: str, overwrite: bool
    ) -> Version:
        from audits.improve.tuning.saving import save_tuning

        saved = save_tuning(self.store, name, source, tuning.pack, message, overwrite)
        self._ledger.show_dev([refs.loaded(self.store, saved)], dev.collection, dev.record)
        return saved

    def _guard(self, sources: Sequence[Resolved], force: bool, files: Sequence[Path] = ()) -> Guard:
        packs = [source.file for source in sources if source.file]
        inputs = [self.store.path, Path(f"{self.store.path}-journal"), *packs, *files]
        return Guard(inputs, force, entry_folder("files", "receipts"))
