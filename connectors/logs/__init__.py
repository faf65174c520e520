"""Which log lines are new in an incident: from Loki, OpenSearch or Elasticsearch, or from memory."""
