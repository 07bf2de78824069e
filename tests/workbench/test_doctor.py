from workbench.doctor import examine


def test_every_key_variable_is_reported_but_no_key(store, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "sk-secret")
    monkeypatch.setenv("OPENAI_API_KEY", " ")
    [providers] = [fact.detail for fact in examine(store) if fact.topic == "providers"]
    assert providers.split("; ") == [
        "openai: OPENAI_API_KEY is not set",
        "anthropic: ANTHROPIC_API_KEY is not set, ANTHROPIC_AUTH_TOKEN is set",
        "local: needs no key, WORKBENCH_LOCAL_KEY is not set",
    ]
