"""Things that several tests do or read."""


def texts(store, class_name, pack="fruit"):
    latest = store.load(store.head(pack))
    cls = latest.classes[latest.class_index(class_name)]
    return {variant.name: [d.text for d in variant.descriptors] for variant in cls.variants}


def words(rows, title):
    """The figures that a list shows after a row's title."""
    [line] = [line for line in rows.text.splitlines() if line.strip().startswith(f"{title} ")]
    return [word for word in line.strip().removeprefix(title).split() if word[0] not in "━─"]


async def add_green_variant(user):
    await user.press("v")
    await user.enter("Green apple")


async def expand(user, providers="openai:gpt anthropic:claude", groups="Southern"):
    await user.press("x")
    await user.paste(providers)
    await user.tap("tab", "tab")
    await user.enter(groups)
