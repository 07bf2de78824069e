"""What the tabs have in common."""

from textual.containers import Container

from workbench.tui.state.session import Session


class Tab(Container):
    """A tab that is out of sight does no work, and catches up in `enter`."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session

    def enter(self) -> None:
        """Called when the tab comes into sight. It takes the focus."""
        raise NotImplementedError

    def complain(self, message: str) -> None:
        self.notify(message, severity="warning")
