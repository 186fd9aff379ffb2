"""The xarray Dataset of a run, and results.nc."""
