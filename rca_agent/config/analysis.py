"""The `analysis` section."""

from connectors.settings import Section


class AnalysisSettings(Section):
    method: str = "var-lingam"
    """How the causal graph is learned."""
