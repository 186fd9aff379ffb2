"""Tables, whatever they were read from, and their conversion to the arrays of a stream."""
