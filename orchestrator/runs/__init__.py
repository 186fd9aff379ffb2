"""Running a sweep: what to run, its plan and its jobs."""
