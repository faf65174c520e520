"""The outcome of a second look."""

from dataclasses import dataclass, replace

from rca_agent.report.details import Details, Missing


@dataclass(frozen=True)
class SearchResult:
    found_new: bool = False
    failure: str = ""
    left_out: int = 0  # the number of series that its limits excluded

    def noted_in(self, details: Details) -> Details:
        missing = [Missing("second_look", None, self.failure)] if self.failure else []
        return replace(details, missing=[*details.missing, *missing], unsearched=self.left_out)


NOT_SEARCHED = SearchResult()
