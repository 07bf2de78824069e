"""Small packs, audit results and Hypothesis strategies for the store's and the formats' tests."""

from hypothesis import strategies as st

from descriptor_store.common.text import fold
from descriptor_store.pack import Descriptor, DevRecord, Origin, Pack, PackClass, SplitRule, Variant

DEV = DevRecord("d" * 64, SplitRule(salt="s"), bytes(range(12)))


def pack_of(**classes):
    return Pack(tuple(PackClass(name, (variant(None, *texts),)) for name, texts in classes.items()))


def variant(name, *texts):
    return Variant(name, tuple(map(Descriptor, texts)))


def birds():
    return pack_of(hen=["a red comb", "brown feathers", "a short beak"], owl=["large eyes", "a flat face"])


def texts(pack, class_name, variant_name=None):
    cls = pack.classes[pack.class_index(class_name)]
    return [d.text for d in cls.variants[cls.variant_index(variant_name)].descriptors]


def audit_result(verdict="improved", model="ViT-B-16/laion2b_s34b_b88k", groups=2):
    def row(name, after):
        return {"name": name, "n": 10, "correct_before": 5, "correct_after": after, "fixed": 4, "broken": 0}

    return {
        "verdict": verdict,
        "reasons": ["a reason"],
        "by": ["region"],
        "before": {"name": "class names", "hash": "b" * 64},
        "after": {"name": "birds@1", "hash": "a" * 64},
        "data": {"name": "/home/private/photos.csv", "hash": "d" * 64},
        "model": {"name": model, "hash": "m" * 64},
        "overall": row(None, 9),
        "groups": [row(f"region {index}", 9 - index % 9) for index in range(groups)],
        "classes": [row("hen", 9)],
        "cells": [],
        "skipped": [{"path": "/home/private/broken.jpg", "reason": "cut short"}],
    }


_AWKWARD = [
    "=1+1",
    "'=x",
    "-5",
    "@a",
    "a,b",
    'a "b"',
    "{name}",
    "[/x]",
    "x\ny",
    "日本",
    "é",
    "a;b",
    "NA",
    "007",
]
any_text = (st.sampled_from(_AWKWARD) | st.text(min_size=1, max_size=8)).filter(str.strip)
plain_text = st.sampled_from(_AWKWARD) | st.text("abcXé日 _'=+", min_size=1, max_size=8).map(
    str.strip
).filter(fold)
origins = st.none() | st.builds(
    Origin, st.sampled_from(["person", "llm"]), st.just("me"), st.just("openai:m")
)


@st.composite
def packs(draw, text=any_text):
    descriptors = st.lists(
        st.builds(Descriptor, text, st.floats(1e-9, 1e6) | st.just(1.0), origins), max_size=3
    )
    classes = []
    for name in draw(st.lists(text, min_size=1, max_size=4, unique_by=fold)):
        others = [
            v for v in draw(st.lists(text, max_size=2, unique_by=fold)) if fold(v) not in ("", fold(name))
        ]
        variants = [Variant(v, tuple(draw(descriptors)), draw(st.floats(-1, 1))) for v in [None, *others]]
        classes.append(PackClass(name, tuple(variants)))
    return Pack(tuple(classes))
