"""With this folder on PYTHONPATH, every Python process knows the tests' own learners."""

from tests.runs import faulty

faulty.register()
