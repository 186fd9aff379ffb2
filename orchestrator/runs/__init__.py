"""Running a sweep: what to run, its plan, its jobs and its folder."""
