"""The routes, their guards, and the shapes of requests and answers."""
