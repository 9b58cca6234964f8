"""How the workers of one store divide its streams, and pass writes to each other."""
