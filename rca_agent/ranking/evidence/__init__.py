"""What is abnormal, how much, and since when."""
