import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from descriptor_store.providers import ProviderError
from descriptor_store.providers.reading import read_descriptors, read_variants


@pytest.mark.parametrize(
    "reply",
    [
        '{"descriptors": ["a red comb", " 2  legs ", "a red comb"]}',
        'Here you go:\n```json\n{"descriptors": ["a red comb", "2 legs"]}\n```\nEnjoy!',
        '<think>- hmm {"a": 1}</think>\n["a red comb", "2 legs"]',
        '{"descriptors": ["1. a red comb", "2. 2 legs"]}',
        "Useful features are:\n\n- a red comb\n- 2 legs\n\nI hope that this helps.",
        '1. **a red comb**\r\n2) "2 legs"',
        "1. Head\n   * a red\n     comb\n2. **Body:**\n   * 2 legs",
        "## Features\n• a red comb\n• 2 legs",
        '{"category": "hen", "descriptors": ["a red comb", "2 legs"]}',
        '{"descriptors": ["a red comb", "2 legs"]}\nWhy:\n- combs stand out [1]',
        'Let me think. Hens have combs. So:\n["a red comb", "2 legs"]',
        "Okay, here are two:\n1. a red comb\n\n2. 2 legs<|im_end|>",
    ],
)
def test_lists_of_descriptors(reply):
    assert read_descriptors(reply) == ("a red comb", "2 legs")


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps(
            {
                "variants": [
                    {"name": "Japanese wedding", "descriptors": ["a kimono", "sake cups"]},
                    {"name": "Indian wedding", "descriptors": ["a sari"]},
                ]
            }
        ),
        "Missing:\n### Japanese wedding\n- a kimono\n- sake cups\n\n**Indian wedding**\n- a sari\nBye.",
        "1. Japanese wedding\n- a kimono\n- sake cups\n2. Indian wedding:\n   - a sari",
        "Here they are:\n1. **Japanese wedding**: a kimono, sake cups\n2. Indian wedding: a sari",
        "Variant 1: Japanese wedding\nDescriptors:\n- a kimono\n- sake cups\nName: Indian wedding\n- a sari",
    ],
)
def test_lists_of_variants(reply):
    found = {name: list(texts) for name, texts in read_variants(reply)}
    assert found == {"Japanese wedding": ["a kimono", "sake cups"], "Indian wedding": ["a sari"]}


REASONED = [
    "<think>THOUGHT</think>ANSWER",
    "THOUGHT</think>\n\nANSWER",
    "[THINK]THOUGHT[/THINK]\nANSWER",
    "<Thinking>THOUGHT</Thinking>\n<answer>\nANSWER\n</answer>",
    "<seed:think>THOUGHT</seed:think>ANSWER",
    "◁think▷THOUGHT◁/think▷ANSWER",
    "<|START_THINKING|>THOUGHT<|END_THINKING|><|START_RESPONSE|>ANSWER<|END_RESPONSE|>",
    "<|begin_of_thought|>THOUGHT<|end_of_thought|>\n<|begin_of_solution|>ANSWER<|end_of_solution|>",
    "<|channel|>analysis<|message|>THOUGHT<|end|><|start|>assistant<|channel|>final<|message|>ANSWER<|return|>",
    "analysisTHOUGHTassistantfinalANSWER",
    "<|channel>thought\nTHOUGHT<channel|>ANSWER",
    '<details type="reasoning">THOUGHT</details>\nANSWER',
    "[MUSING]THOUGHT[/MUSING]ANSWER",
    "```thinking\nTHOUGHT```\nANSWER",
    "Here is my thought process:\nTHOUGHTHere is my response:\nANSWER",
    "## Thinking\nTHOUGHT## Final Response\nANSWER",
    "Thinking...\nTHOUGHT...done thinking.\n\nANSWER",
]


@pytest.mark.parametrize("form", REASONED)
def test_reasoning_is_passed_over(form):
    for thought in ("Hm.\n- short phrases\n- skip the whistle\n", 'A draft: {"descriptors": ["steam"]}\n'):
        reasoned = form.replace("THOUGHT", thought)
        for answer in ("- a spout\n- a lid", '{"descriptors": ["a spout", "a lid"]}'):
            assert read_descriptors(reasoned.replace("ANSWER", answer)) == ("a spout", "a lid")
        assert read_variants(reasoned.replace("ANSWER", "Iron pot:\n- studs")) == [("Iron pot", ("studs",))]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ("[THINK]Hm.\n- short phrases\n- no whistle", "still reasoning"),
        ('<|channel|>analysis<|message|>Say {"descriptors": ["steam"]}', "still reasoning"),
        ("<think>Hm.</think>\n- a spout\n<think>\n- or not", "still reasoning"),
        ("<think>- a spout</think>", "empty reply"),
        ("Okay, the user wants features.\n- short phrases\n\n- a spout", "holds reasoning"),
        ("Thinking Process:\n1. Analyze the request\n2. Brainstorm", "holds reasoning"),
        ('{"descriptors": ["<think>Hm", "be brief", "</think>", "a spout"]}', "holds the model's reasoning"),
        ('{"descriptors": ["be brief.</think>", "a spout"]}', "holds the model's reasoning"),
        ('{"descriptors": ["Okay, the user wants features", "a spout"]}', "holds the model's reasoning"),
        ("Ideas:\n- a whistle\nThe list:\n- a spout", "several lists"),
        ("1. recall teapots\n2. be brief\n\n1. a spout\n2. a lid", "several lists"),
        ("- be brief\n\n1. a spout\n2. a lid", "several lists"),
        ('The form is {"descriptors": ["steam"]}.\n- a spout', "nothing says which"),
        ('{"descriptors": ["a spout"]}\n{"descriptors": ["a lid"]}', "nothing says which"),
        ('A draft: {"descriptors": ["steam"]}. So: {"descriptors": ["a spout", "a l', "nothing says which"),
        ('Here: {"descriptors": ["a spout"]}. A bad one: {"descriptors": ["steam"]}', "nothing says which"),
        ('Form: {"descriptors": [...]}. So:\n["a spout"]', "not valid JSON"),
        ('So: {"descriptors": ["a spout", "a l', "not valid JSON"),
        ('{"error": {"message": "overloaded"}, "descriptors": ["x"]}', "is an error: .*overloaded"),
        ("Error: the upstream failed. Try:\n- a later time\n- another model", "is an error"),
        ("Rate limit exceeded:\n- wait a minute\n- upgrade your plan", "is an error"),
        ("Bad Gateway\nnginx\nTry again later", "neither JSON nor"),
    ],
)
def test_what_may_not_be_the_answer_is_refused(reply, words):
    with pytest.raises(ProviderError, match=words):
        read_descriptors(reply)


def test_a_descriptor_in_json_may_look_like_a_mark():
    texts = ("a </think> tag", "reflection", "analysis equipment", "plan")
    assert read_descriptors(json.dumps({"descriptors": texts})) == texts


def test_an_empty_variant_does_not_spoil_the_others():
    variants = [{"name": "iron pot", "descriptors": ["studs"]}, {"name": "clay pot", "descriptors": []}]
    assert read_variants(json.dumps({"variants": variants})) == [("iron pot", ("studs",))]


@given(st.lists(st.sampled_from(["- ", "1. ", "\n", "  ", ":", ": ", "**", "#", '"', "{", "]", "a", ","])))
def test_any_reply_is_read_or_explained(pieces):
    for read in (read_descriptors, read_variants):
        try:
            assert all(read("".join(pieces)))
        except ProviderError as error:
            assert "reply" in str(error)
