"""What is known beside the samples: the context, the dependency map and the learned graph."""
