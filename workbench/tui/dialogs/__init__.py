"""What each of the larger commands asks for, and the job that it then starts."""
