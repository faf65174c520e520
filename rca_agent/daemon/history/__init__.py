"""What is kept ready for an alert: recent samples, their context, and the graph learned from them."""
