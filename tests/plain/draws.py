"""The random numbers that the compiled learners draw, so that plain versions can match them row for row."""

import math

from learners.randomness import random_state


def mix(bits):
    bits %= 2**64
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB % 2**64
    return bits ^ (bits >> 31)


class Draws:
    """SplitMix64, for one instance at one place in a composition, such as "base."."""

    def __init__(self, seed, path="", instance=0):
        key = int(random_state(seed, path).randint(2**63, dtype="int64"))
        self.state = mix(key + instance)

    def uniform(self):
        self.state += 0x9E3779B97F4A7C15
        return (mix(self.state) >> 11) / 2**53

    def poisson(self, rate):
        left = self.uniform()
        k = 0
        chance = math.exp(-rate)
        while left >= chance:
            left -= chance
            k += 1
            chance *= rate / k
        return k

    def subset(self, size, among, stop_when_full=False):
        """So many of the numbers below `among`, in order (Knuth's selection sampling)."""
        chosen = []
        for j in range(among):
            if stop_when_full and len(chosen) == size:
                break
            if self.uniform() * (among - j) < size - len(chosen):
                chosen.append(j)
        return chosen


class JavaDraws(Draws):
    """java.util.Random(1)."""

    def __init__(self):
        self.state = 1 ^ 0x5DEECE66D

    def bits(self, count):
        self.state = (self.state * 0x5DEECE66D + 11) % 2**48
        return self.state >> (48 - count)

    def uniform(self):
        return (self.bits(26) * 2**27 + self.bits(27)) / 2**53
