"""Evidence from Jaeger and Tempo: the calls between services, and the operation that changed."""
