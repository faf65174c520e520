"""The `details` section."""

from pydantic import Field

from connectors.redaction.policy import Policy
from connectors.settings import Section


class DetailSettings(Section):
    second_look: bool = True
    """Search all series of the suspects and their neighbours, and revise the answer with those that moved."""

    parts: bool = True
    """Split a suspect's series by its remaining labels, to name the route, version or pod that changed."""

    look_back: bool = True
    """Compare with the same hour yesterday and a week ago, so that a nightly job is not blamed."""

    suspects: int = Field(default=3, ge=1, le=10)
    """For how many suspects at most the parts, logs and traces are read."""

    known_words: tuple[str, ...] = ()
    """Further words that may be shown of log lines, spans and labels, such as your products' names."""

    raw_examples: bool = False
    """Keep and show one line of each log pattern as it was written, with any secret that it holds."""

    @property
    def policy(self) -> Policy:
        return Policy(frozenset(word.lower() for word in self.known_words), self.raw_examples)
