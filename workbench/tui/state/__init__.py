"""What the app keeps in mind while it runs. Nothing here imports Textual."""
