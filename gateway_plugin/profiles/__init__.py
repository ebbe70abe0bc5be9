"""What is known of each model apart from routing: its abilities, and its gaps."""
