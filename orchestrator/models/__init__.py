"""One setting as a model: trained from a run or from nothing, saved, and used on new rows."""
