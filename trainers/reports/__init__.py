"""What the trainers show: progress on stderr, and self-contained HTML reports."""
