// The functions of floats.py, operation for operation. They need a kernel that is compiled without fused multiply-adds.
#pragma once

namespace floats {
constexpr double ROUNDER = 0x1.8p52 + 1023, LOG2_E = 1.4426950408889634;
constexpr double LN2_HIGH = 0.693147180369123816490, LN2_LOW = 1.90821492927058770002e-10;
constexpr i64 ROOT_HALF_BITS = 0x3FE6A09E667F3BCD;

// The CPU runs its learners with subnormal results flushed to zero. A GPU keeps those of float64, unless told here.
DEVICE double flushed(double x) { return fabs(x) < 0x1p-1022 ? 0.0 : x; }

DEVICE double series(double, double total) { return total; }

template <class... Rest> DEVICE double series(double x, double total, double coefficient, Rest... rest) {
    return series(x, fma(total, x, coefficient), rest...);
}

DEVICE double exp(double x) {
    const double bounded = x < -708.0 ? -708.0 : x > 708.0 ? 708.0 : x;
    const double biased = fma(bounded, LOG2_E, ROUNDER);
    const double n = biased - ROUNDER;
    const double reduced = fma(n, -LN2_HIGH, bounded);
    const double r = fma(n, -LN2_LOW, reduced);
    const double r_error = fma(n, -LN2_LOW, reduced - r);
    const double square = r * r;
    const double odd = series(square, 1.0 / 6227020800, 1.0 / 39916800, 1.0 / 362880, 1.0 / 5040, 1.0 / 120, 1.0 / 6);
    const double even =
        series(square, 1.0 / 87178291200, 1.0 / 479001600, 1.0 / 3628800, 1.0 / 40320, 1.0 / 720, 1.0 / 24);
    const double tail = square * r * fma(even, r, odd);
    const double linear = 1 + r;
    const double quadratic = fma(0.5 * r, r, linear);
    const double lost = fma(0.5 * r, r, linear - quadratic) + (1 - linear + r);
    const double power = quadratic + (fma(r_error, quadratic, lost) + tail);
    const double scale = __longlong_as_double((unsigned long long)__double_as_longlong(biased) << 52);
    return x < -708.0 ? 0.0 : power * scale;
}

struct SplitLog {
    double n, f, correction;
};

DEVICE SplitLog split_log(double x) {
    const i64 bits = __double_as_longlong(x);
    const i64 n = (bits - ROOT_HALF_BITS) >> 52;
    const double f = __longlong_as_double(bits - n * (1LL << 52)) - 1;
    const double s = f / (2 + f);
    const double square = s * s;
    const double fourth = square * square;
    const double first = series(fourth, 2.0 / 19, 2.0 / 15, 2.0 / 11, 2.0 / 7, 2.0 / 3);
    const double second = series(fourth, 2.0 / 21, 2.0 / 17, 2.0 / 13, 2.0 / 9, 2.0 / 5);
    return {(double)n, f, s * fma(-square, fma(second, square, first), f)};
}

DEVICE double log(double x) {
    const SplitLog split = split_log(x);
    const double value = fma(split.n, LN2_HIGH, split.f - fma(split.n, -LN2_LOW, split.correction));
    return x < INFINITE ? value : x;
}

DEVICE double log2(double x) {
    const SplitLog split = split_log(x);
    return fma(split.f - split.correction, LOG2_E, split.n);
}
}  // namespace floats
