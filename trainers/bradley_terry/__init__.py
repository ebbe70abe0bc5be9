"""Bradley-Terry strengths, and the leaderboard made from them."""
