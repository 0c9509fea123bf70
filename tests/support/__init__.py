"""What the end-to-end tests share: building fixtures, taking cores and running coro."""
