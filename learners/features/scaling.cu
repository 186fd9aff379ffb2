// One input of the scaler, as in scaler.py.
#pragma once
enum { STANDARD, MINMAX, NONE };
#define CLIP 5.0

struct Input {
    double count, mean, squares, low, high;

    __device__ static Input read(const double* stats, i64 inputs) {
        return {stats[0], stats[inputs], stats[2 * inputs], stats[3 * inputs], stats[4 * inputs]};
    }

    __device__ void write(double* stats, i64 inputs) const {
        stats[0] = count, stats[inputs] = mean, stats[2 * inputs] = squares;
        stats[3 * inputs] = low, stats[4 * inputs] = high;
    }

    // Takes its column's value. A width of 0 marks a numeric column, and otherwise this is the input for one slot.
    __device__ float scaled(double value, int width, int slot, double blank, i64 mode, bool is_new) {
        value = value != value ? blank : width ? (int)value % width == slot : value;
        if (value != value) {
            value = mean;
        } else if (is_new) {
            const double change = value - mean;
            count += 1;
            mean += change / count;
            squares += change * (value - mean);
            low = count == 1 ? value : fmin(low, value);
            high = count == 1 ? value : fmax(high, value);
        }
        if (mode == STANDARD) {
            const double deviation = sqrt(squares / count);
            value = deviation > 0 ? fmin(fmax((value - mean) / deviation, -CLIP), CLIP) : 0.0;
        } else if (mode == MINMAX) {
            value = high > low ? (value - low) / (high - low) : 0.0;
        }
        return (float)value;
    }
};
