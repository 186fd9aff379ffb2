"""What a plan is made from: the sweep, its cases, their ancestors, and the packing of banks."""
