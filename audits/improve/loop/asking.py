"""What `improve` asks LLMs: a wide pool for each weak class, and variants for each failing slice."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from audits.arrays import Indices
from audits.holdout.dev import DevSet
from audits.images.thumbnails import bare_jpeg
from audits.improve.loop.additions import name_after
from audits.improve.loop.weak import failing_slices, namer_of
from audits.improve.suggest import described
from audits.improve.tuning.lesson import Lesson
from audits.improve.vocabulary import Vocabulary
from descriptor_store.authoring import questions
from descriptor_store.authoring.requests import Described, descriptors_request, variants_request
from descriptor_store.common.text import fold
from descriptor_store.pack import Pack, PackClass, PackRow
from descriptor_store.prompts import spoken
from descriptor_store.providers import Request, SentImage

_MOST_CLASSES, _MOST_SLICES, _MOST_RIVALS, _MOST_WORDS = 40, 12, 3, 5
_IMAGES_A_SLICE, _LONGEST_SIDE = 4, 384
_TRUE = "Give only what is true of such photos, and no stereotype or mere association."


class Questions:
    """Requests about a lesson that is all of dev. They hold no image unless that is asked for."""

    def __init__(self, dev: DevSet, lesson: Lesson, vocabulary: Vocabulary, hint: str | None) -> None:
        self._dev, self._lesson, self._pack = dev, lesson, lesson.start
        self._namer, self._domain = namer_of(lesson, vocabulary), questions.domain_line(hint)
        self._rows, self._winners = self._pack.rows(), dev.score(self._pack).winners
        self._is_wrong = ~lesson.labels.is_right(self._winners.classes)

    def requests(self, send_images: bool) -> list[Request[Described]]:
        labels = self._lesson.labels.classes
        # A class is in a confusion both when it loses an image and when it takes one.
        involved = Counter(
            [*labels[self._is_wrong].tolist(), *self._winners.classes[self._is_wrong].tolist()]
        )
        weakest = [label for label, _ in involved.most_common() if self._lesson.seen[label]][:_MOST_CLASSES]
        requests = [*map(self._pool, sorted(weakest)), *self._for_slices(send_images)]
        return list({request.kept_prompt: request for request in requests}.values())

    def _pool(self, label: int) -> Request[Described]:
        cls, labels = self._pack.classes[label], self._lesson.labels.classes
        rivals = self._rivals(np.flatnonzero(labels == label))
        victims = Counter(labels[self._is_wrong & (self._winners.classes == label)].tolist())
        others = [row.name for row in rivals]
        others += [self._pack.classes[victim].name for victim, _ in victims.most_common(_MOST_RIVALS)]
        confused = ", ".join(f'"{spoken(name)}"' for name in dict.fromkeys(others))
        prompt = questions.joined(
            f"An image classifier recognises {described(cls, cls.variants[0])}.",
            f"It confuses that with {confused}.",
            self._domain,
            f'List 20 to 25 varied new descriptors of "{spoken(cls.name)}": shapes, parts, colours, textures '
            f"and surroundings, above all those that set it apart. {_TRUE} {questions.style(self._pack)}",
            questions.DESCRIPTORS_FORM,
        )
        return descriptors_request(cls.name, prompt, cls, None)

    def _for_slices(self, send_images: bool) -> Iterator[Request[Described]]:
        for number, found in enumerate(failing_slices(self._pack, self._lesson, _MOST_SLICES), start=1):
            cls = self._pack.classes[found.label]
            words = [word.text for word in self._namer.plain_words(found.label, found.members)[:_MOST_WORDS]]
            name, rivals = spoken(cls.name), self._rivals(found.members)
            taken = ", or for ".join(described(row.cls, row.variant) for row in rivals)
            prompt = questions.joined(
                f"An image classifier recognises {described(cls, cls.variants[0])}.",
                f'It is unsure of a set of photos of "{name}" that look alike.',
                f"It takes some for {taken}." if taken else "",
                f"Its guesses at what they show, which may be wrong: {'; '.join(words)}." if words else "",
                self._domain,
                f'Give up to 3 new variants: ways that "{name}" may look in those photos. Name each by its '
                f'kind and the category, as in "KIND {name}", and give it 8 to 12 descriptors. '
                f"{_TRUE} {questions.style(self._pack)}",
                questions.VARIANTS_FORM,
            )
            subject = f"{cls.name}, slice {number}"
            yield variants_request(subject, prompt, cls, rivals=[row.variant for row in rivals])
            if send_images:
                images = [*map(self._image, found.members[:_IMAGES_A_SLICE].tolist())]
                yield images_request(f"{subject}, with images", self._pack, cls, images, self._domain)

    def _image(self, member: int) -> SentImage:
        collection, row = self._dev.collection, self._dev.rows[member]
        jpeg = bare_jpeg(collection.picture(row), _LONGEST_SIDE)
        return SentImage(jpeg, collection.images.digests[row].tobytes().hex())

    def _rivals(self, members: Indices) -> list[PackRow]:
        takers = Counter(np.sort(self._winners.rows[members[self._is_wrong[members]]]).tolist())
        return [self._rows[row] for row, _ in takers.most_common(_MOST_RIVALS)]


def images_request(
    subject: str, pack: Pack, cls: PackClass, images: Sequence[SentImage], domain: str = ""
) -> Request[Described]:
    """A request for what some images share, as a new variant. The first of its descriptors names it."""
    prompt = questions.joined(
        f'These photos all show "{spoken(cls.name)}". List 8 to 12 visible things that they share, '
        f"the most telling first. Do not say who anyone is. {questions.style(pack)}",
        domain,
        questions.DESCRIPTORS_FORM,
    )
    listed = descriptors_request(subject, prompt, cls, None)

    def read(reply: str) -> Described:
        answer = listed.read(reply)
        [(_, texts)] = answer.variants
        names = [name_after(cls.name, text) for text in texts if fold(text) != fold(cls.name)]
        return replace(answer, variants=[(name, texts) for name in names[:1]])

    return replace(listed, read=read, images=tuple(images))
