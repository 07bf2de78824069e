"""The dark theme and the light one."""

from textual.theme import Theme

DARK = Theme(
    "workbench-dark",
    primary="#6ea8fe",
    secondary="#9d8cf2",
    accent="#f0b55b",
    success="#4ec98b",
    warning="#f0b55b",
    error="#f4707b",
    foreground="#dde3ee",
    background="#12161f",
    surface="#191f2b",
    panel="#222a3a",
    variables={"text-success": "#63d99d", "text-error": "#ff8a93", "text-primary": "#8cbaff"},
)
LIGHT = Theme(
    "workbench-light",
    primary="#1f5fc4",
    secondary="#6247c9",
    accent="#9a5700",
    success="#14733f",
    warning="#9a5700",
    error="#bb2234",
    foreground="#1b2230",
    background="#fbfaf7",
    surface="#f1efe9",
    panel="#e4e2db",
    dark=False,
    variables={
        "text-success": "#14733f",
        "text-error": "#bb2234",
        "text-primary": "#1a54b0",
        "text-warning": "#8a4e00",
    },
)
