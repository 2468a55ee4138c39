"""What runs in the worker process: small programs, run on the engine of the learner and on ours."""
