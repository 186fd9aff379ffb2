"""Test-then-train evaluation: the label schedule, the one loop, and the counts that it keeps."""
