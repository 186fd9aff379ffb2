// What one column adds to a squared distance, as in model.py.
#pragma once

DEVICE double squared_gap(double stored, double value, bool nominal, double low, double scale) {
    double difference = nominal ? (stored == value ? 0.0 : 1.0) : (stored - value) * scale;
    if (difference != difference) {  // a missing number is as far away as it can be
        const double other = ((value != value ? stored : value) - low) * scale;
        difference = other != other ? 1.0 : fmax(other, 1 - other);
    }
    return difference * difference;
}
