"""The files that a learner gets: the finished engine, and a script that trains with it."""
