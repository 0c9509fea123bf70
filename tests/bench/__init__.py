"""Times coro against its peers, in turn, on inputs that it makes and answers that it checks."""
