"""What is kept ready for an alert: recent samples, and the graph learned from them."""
