"""From part files to an xarray Dataset, and from that to a ranking."""
