"""What follows an answer: its details, and the case that is kept once a person has confirmed it."""
