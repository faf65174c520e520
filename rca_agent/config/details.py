"""The `details` section."""

from pydantic import Field

from connectors.redaction.policy import Policy
from connectors.settings import Section


class DetailSettings(Section):
    second_look: bool = True
    """After the first answer, search the other series of the suspects and their neighbours, which are not
    kept in memory, and rank again with those that changed.
    """

    parts: bool = True
    """Split a suspect's series by its labels, to name the route, version or pod that changed."""

    look_back: bool = True
    """Compare with the same hour yesterday and a week ago, so that a nightly job is not blamed."""

    suspects: int = Field(default=3, ge=1, le=10)
    """For how many of the top suspects the affected part, logs and traces are read."""

    known_words: tuple[str, ...] = ()
    """Words in logs, spans and labels are hidden unless they are known to be harmless. List more words to
    show here, such as your products' names.
    """

    raw_examples: bool = False
    """Store and show one unredacted line of each log pattern, including any secret in it."""

    @property
    def policy(self) -> Policy:
        return Policy(frozenset(word.lower() for word in self.known_words), self.raw_examples)
