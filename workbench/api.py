"""The Python API. Each function opens a `Study` for one use case, and `workbench` exports it."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from audits.arrays import Float32Array
from audits.compare.allowances import Allowed
from audits.compare.audit import AuditOptions
from audits.compare.findings import Audit, Audits, GateResult
from audits.compare.flip_sheet import split_join
from audits.compare.flips import Flipped
from audits.compare.gate import gate as gate
from audits.compare.versions import Compared
from audits.data import Data
from audits.data.check import Checked
from audits.data.gathering import Images
from audits.embedding.ranks import Embedded
from audits.export.exporting import Exported
from audits.images.given import GivenImage
from audits.improve.loop.improving import ImproveOptions
from audits.improve.suggest import Suggested
from audits.improve.tuning.saving import Tuned
from audits.improve.vocabulary import read_entries
from audits.improve.weak_slices import WeakSlices
from audits.improve.worth import Appraisal
from audits.models.backend import ModelChoice
from audits.options import DataOptions, ModelOptions
from audits.predict.classify import Predictions
from audits.predict.explain import Explanation
from audits.predict.search import TOP, Search
from audits.reports import notebook  # noqa: F401 (it gives the results their frames and charts)
from audits.reports.audit.files import ReportFile
from audits.reports.improvement import Improved
from audits.study import Study
from descriptor_store.authoring import expand as expanding
from descriptor_store.authoring import generate as generating
from descriptor_store.authoring.generate import Authored
from descriptor_store.authoring.questions import PAPER_QUESTION
from descriptor_store.common.files import text_encoding
from descriptor_store.common.progress import Progress, silent
from descriptor_store.history import Store
from descriptor_store.pack import Pack
from descriptor_store.providers import Provider, parse_provider
from descriptor_store.refs import Ref
from descriptor_store.sharing.merging import Merged, merge_files

if TYPE_CHECKING:
    from pandas import DataFrame

Columns = str | Sequence[str]


class Settings(TypedDict, total=False):
    """Keywords that every function here takes. Each defaults as its command-line option does."""

    model: ModelChoice
    device: str | None
    precision: str | None
    decoder: str | None
    encoding: str | None
    store: str | Path | None
    progress: Progress


@contextmanager
def _study(settings: Settings, data: "Data | None" = None, **choices: Any) -> Iterator[Study]:
    if unknown := settings.keys() - Settings.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    running = ModelOptions(
        model=settings.get("model"),
        device=settings.get("device"),
        precision=settings.get("precision"),
        decoder=settings.get("decoder"),
    )
    with text_encoding(settings.get("encoding")), Store(settings.get("store")) as store:
        yield Study(store, data, running=running, progress=settings.get("progress", silent), **choices)


def _providers(providers: str | Sequence[str | Provider]) -> list[Provider]:
    named = [providers] if isinstance(providers, str) else providers
    return [parse_provider(spec) if isinstance(spec, str) else spec for spec in named]


def load_pack(ref: Ref, **settings: Unpack[Settings]) -> Pack:
    """A stored version (`pack`, `pack@3`, `pack@tag`), or the pack in a file."""
    with _study(settings) as study:
        return study.load(ref)


def check(
    data: Data,
    pack: Ref | None = None,
    *,
    by: Columns = (),
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Checked:
    """Find unreadable files, copies, unknown labels and thin groups. No model is loaded."""
    with _study(settings, data, by=by, reading=reading) as study:
        return study.check(pack)


def embed(
    data: Data,
    *,
    output: str | Path | None = None,
    force: bool = False,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Embedded:
    """Fill the cache, so that later audits of this data start at once. `output` is a .npy file to write."""
    with _study(settings, data, reading=reading) as study:
        return study.embed(output, force=force)


def image_vectors(
    data: Data, *, reading: DataOptions | None = None, **settings: Unpack[Settings]
) -> Float32Array:
    """A unit vector for each image, in their order, and zeros for one that cannot be read."""
    with _study(settings, data, reading=reading) as study:
        return study.image_vectors()


def class_scores(
    ref: Ref, images: Images, *, reading: DataOptions | None = None, **settings: Unpack[Settings]
) -> "DataFrame":
    """A row for each image and a column for each class. An unreadable image's scores are NaN."""
    with _study(settings, reading=reading) as study:
        return study.class_scores(ref, images)


def classify(
    ref: Ref,
    images: Images,
    *,
    top: int = 1,
    multi: bool = False,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Predictions:
    """A prediction for each image. A folder, a manifest or a table stands for all of its images.

    With `multi`, regions are scored too, and `objects` holds each class found.
    """
    with _study(settings, reading=reading) as study:
        return study.classify(ref, images, top=top, multi=multi)


def explain(
    ref: Ref,
    image: GivenImage,
    *,
    rival: str | None = None,
    picture: str | Path | None = None,
    force: bool = False,
    **settings: Unpack[Settings],
) -> Explanation:
    """Why the image gets its class and not the rival. `picture` is a file to draw the chart in."""
    with _study(settings) as study:
        return study.explain(ref, image, rival=rival, picture=picture, force=force)


def search(
    ref: Ref | None,
    name: str,
    data: Data,
    *,
    descriptors: str | Sequence[str] = (),
    with_name: bool = True,
    by: Columns = (),
    top: int = TOP,
    sheet: str | Path | None = None,
    open_holdout: bool = False,
    force: bool = False,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Search:
    """The best images for a class, or for `descriptors`, which need no pack. `sheet` is a file to draw."""
    texts = [descriptors] if isinstance(descriptors, str) else descriptors
    with _study(settings, data, by=by, reading=reading) as study:
        return study.search(
            ref,
            name,
            descriptors=texts,
            with_name=with_name,
            top=top,
            sheet=sheet,
            open_holdout=open_holdout,
            force=force,
        )


def audit(
    data: Data,
    after: Ref,
    before: Ref | None = None,
    *,
    by: Columns = (),
    slices: bool = False,
    cluster: str | None = None,
    controls: int = 3,
    seed: int = 0,
    allow_loss: Allowed | None = None,
    across_models: bool = False,
    reading: DataOptions | None = None,
    on_verdict: Callable[[Audit], object] | None = None,
    **settings: Unpack[Settings],
) -> Audit:
    """Compare two packs on labelled images. Without `before`, compare with the bare class names.

    `on_verdict` is called with the audit as it stands before its controls start.
    """
    options = AuditOptions(controls, seed, allow_loss, across_models, slices=slices)
    with _study(settings, data, by=by, cluster=cluster, reading=reading) as study:
        return study.audit(after, before, options=options, on_verdict=on_verdict)


def report(
    result: Audit,
    path: str | Path,
    *,
    format: str | None = None,
    thumbnails: bool = False,
    open_holdout: bool = False,
    gate: GateResult | None = None,
    force: bool = False,
    **settings: Unpack[Settings],
) -> bool:
    """Save an audit as `html`, `markdown` or `csv`; by default, as its name ends. It states the `gate`.

    Returns whether the file shows holdout images. Audits of a stored pack's later edits then mention it.
    """
    file = ReportFile.named(path, format, thumbnails, open_holdout)
    with _study({**settings, "store": result.store}) as study:
        study.report(replace(result, gate=gate or result.gate), file, force=force)
    return file.shows_holdout


def image_frame(result: Audit) -> "DataFrame":
    """An audit's images, with their labels, groups and predictions.

    It shows holdout images, so audits of a stored pack's later edits mention it.
    """
    with _study({"store": result.store}) as study:
        return study.image_frame(result)


def compare_models(
    data: Data,
    ref: Ref,
    models: Sequence[str] = (),
    *,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Audits:
    """The paper's comparison: class names against descriptors, by default on the paper's models."""
    with _study(settings, data, reading=reading) as study:
        return study.compare_models(ref, models)


def compare(
    data: Data,
    packs: Ref | Sequence[Ref],
    models: str | Sequence[str] = (),
    *,
    by: Columns = (),
    cluster: str | None = None,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Compared:
    """Packs side by side on the same images, each against the first: on each of `models`, or on its own.

    One pack stands beside its bare class names, by default on the paper's models.
    """
    listed = packs if isinstance(packs, Sequence) and not isinstance(packs, str) else [packs]
    with _study(settings, data, by=by, cluster=cluster, reading=reading) as study:
        return study.compare(listed, [models] if isinstance(models, str) else models)


def flips(
    data: Data,
    after: Ref,
    before: Ref | None = None,
    *,
    by: Columns = (),
    cluster: str | None = None,
    output: str | Path | None = None,
    labels: str | Path | None = None,
    across_models: bool = False,
    force: bool = False,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Flipped:
    """Count the predictions that an edit changes on unlabelled images, and write them to `output` to label.

    With that sheet filled in as `labels`, each group gets the fixed, broken, change and test of an audit.
    """
    with text_encoding(settings.get("encoding")):
        reading, sheet = split_join(reading, labels)
    with _study(settings, data, by=by, cluster=cluster, reading=reading) as study:
        return study.flips(
            after, before, output=output, labels=sheet, across_models=across_models, force=force
        )


def slices(
    ref: Ref,
    data: Data,
    *,
    vocabulary: str | Path | None = None,
    sheet: str | Path | None = None,
    everything: bool = False,
    cluster: str | None = None,
    salt: str | None = None,
    force: bool = False,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> WeakSlices:
    """Named groups of look-alike dev images, the weakest first. It needs no group labels.

    `vocabulary` is a file of more words. `sheet` is a file to draw the weakest in, or `everything`.
    """
    with _study(settings, data, cluster=cluster, reading=reading) as study:
        return study.slices(
            ref, vocabulary=vocabulary, sheet=sheet, everything=everything, salt=salt, force=force
        )


def worth(
    ref: Ref,
    data: Data,
    *,
    by: Columns = (),
    only: str | None = None,
    cluster: str | None = None,
    salt: str | None = None,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Appraisal:
    """What leaving out each descriptor and variant does on dev, and which variants take whose images.

    `only` narrows it to one class. A stored pack's next version records that these images guided it.
    """
    with _study(settings, data, by=by, cluster=cluster, reading=reading) as study:
        return study.worth(ref, only=only, salt=salt)


def suggest(
    pack: str,
    data: Data,
    providers: str | Sequence[str | Provider],
    *,
    by: Columns = (),
    only: str | None = None,
    cells: int = 5,
    cluster: str | None = None,
    salt: str | None = None,
    hint: str | None = None,
    fresh: bool = False,
    cancel: threading.Event | None = None,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Suggested:
    """Ask LLMs about a stored pack's worst cells on dev, and queue their proposals with measured effects."""
    chosen = _providers(providers)
    with _study(settings, data, by=by, cluster=cluster, reading=reading) as study:
        return study.suggest(
            pack, chosen, only=only, cells=cells, salt=salt, hint=hint, fresh=fresh, cancel=cancel
        )


def tune(
    ref: Ref,
    data: Data,
    save_as: str | None = None,
    *,
    by: Columns = (),
    cluster: str | None = None,
    salt: str | None = None,
    message: str | None = None,
    overwrite: bool = False,
    unprotected: bool = False,
    cancel: threading.Event | None = None,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Tuned:
    """Fit weights and offsets on dev, and save the result as the next version of the pack `save_as`."""
    with _study(settings, data, by=by, cluster=cluster, reading=reading) as study:
        return study.tune(
            ref,
            save_as,
            salt=salt,
            message=message,
            overwrite=overwrite,
            unprotected=unprotected,
            cancel=cancel,
        )


def improve(
    ref: Ref,
    data: Data,
    save_as: str,
    *,
    by: Columns = (),
    providers: str | Sequence[str | Provider] = (),
    send_images: bool = False,
    hint: str | None = None,
    fresh: bool = False,
    vocabulary: str | Path | None = None,
    unprotected: bool = False,
    cluster: str | None = None,
    salt: str | None = None,
    message: str | None = None,
    overwrite: bool = False,
    cancel: threading.Event | None = None,
    reading: DataOptions | None = None,
    **settings: Unpack[Settings],
) -> Improved:
    """Choose a template, text and numbers on dev, save them as `save_as`, and audit that on the holdout."""
    with _study(settings, data, by=by, cluster=cluster, reading=reading) as study:
        options = ImproveOptions(
            providers=_providers(providers),
            send_images=send_images,
            hint=hint,
            fresh=fresh,
            words=read_entries(vocabulary) if vocabulary else (),
            unprotected=unprotected,
        )
        return study.improve(
            ref, save_as, options, salt=salt, message=message, overwrite=overwrite, cancel=cancel
        )


def generate(
    pack: str,
    providers: str | Sequence[str | Provider],
    classes: str | Sequence[str] | None = None,
    *,
    prompt: str = PAPER_QUESTION,
    hint: str | None = None,
    fresh: bool = False,
    cancel: threading.Event | None = None,
    **settings: Unpack[Settings],
) -> Authored:
    """Queue LLMs' descriptors for these classes, or for all. A missing pack or class is made first."""
    names = [classes] if isinstance(classes, str) else classes
    with _study(settings) as study:
        return generating.generate(
            study.store,
            pack,
            _providers(providers),
            names,
            question=prompt,
            hint=hint,
            fresh=fresh,
            progress=settings.get("progress", silent),
            cancel=cancel,
        )


def expand(
    pack: str,
    providers: str | Sequence[str | Provider],
    classes: str | Sequence[str] | None = None,
    *,
    groups: str | Sequence[str] = (),
    hint: str | None = None,
    fresh: bool = False,
    cancel: threading.Event | None = None,
    **settings: Unpack[Settings],
) -> Authored:
    """Queue variants of these classes, or of all: for each group, or for those that LLMs find missing."""
    names = [classes] if isinstance(classes, str) else classes
    with _study(settings) as study:
        return expanding.expand(
            study.store,
            pack,
            _providers(providers),
            names,
            [groups] if isinstance(groups, str) else groups,
            hint=hint,
            fresh=fresh,
            progress=settings.get("progress", silent),
            cancel=cancel,
        )


def export(
    ref: Ref,
    path: str | Path,
    *,
    format: str | None = None,
    lossy: bool = False,
    dataset: str | None = None,
    force: bool = False,
    **settings: Unpack[Settings],
) -> Exported:
    """Write a pack to a file that predicts as the pack does. The name's suffix is the default format."""
    with _study(settings) as study:
        return study.export(ref, path, format, lossy=lossy, dataset=dataset, force=force)


def merge(
    base: str | Path,
    ours: str | Path,
    theirs: str | Path,
    path: str | Path,
    *,
    force: bool = False,
    **settings: Unpack[Settings],
) -> Merged:
    """Write two edits of one descriptor file as one, in the format of `ours`, or raise `Conflict`."""
    with _study(settings) as study:
        return merge_files(base, ours, theirs, path, store=study.store.path, force=force)
