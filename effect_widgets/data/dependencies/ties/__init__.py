"""Detection of dependencies whose function or direction is not identified, and which a sweep therefore breaks."""
