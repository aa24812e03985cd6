"""The demo's agents. Each is an ordinary program: request on stdin, result on stdout."""

import os
import re
import subprocess
import sys
import time
from collections import Counter


def counter(request: str) -> None:
    """Print the three commonest long words in the file that the request names."""
    with open(request.split()[-1], encoding="utf-8") as file:
        words = re.findall(r"[a-z]{5,}", file.read().lower())
    print(", ".join(f"{word} ({count})" for word, count in Counter(words).most_common(3)))


def sieve(request: str) -> None:
    """Count the primes below the request's last number, slowly."""
    limit = int(request.split()[-1])
    is_prime = bytearray([1]) * limit
    for number in range(2, int(limit**0.5) + 1):
        is_prime[number * number :: number] = bytes(len(range(number * number, limit, number)))
    time.sleep(4)  # It plays the slow one.
    print(f"{sum(is_prime[2:])} primes")


def converter(request: str) -> None:
    """Convert a temperature from Fahrenheit, after asking which unit is wanted."""
    answer = re.search(r"^answer: .*(celsius|kelvin)", request, re.MULTILINE | re.IGNORECASE)
    if not answer:
        question = ["reply", os.environ["COOP_TAG"], "blocked", "to Celsius or to Kelvin?"]
        subprocess.run([sys.executable, "-m", "coop_substrate", *question], check=True, stdout=subprocess.DEVNULL)
        return
    celsius = (float(re.findall(r"-?\d+", request)[0]) - 32) / 1.8
    print(f"{celsius + 273.15:.1f} K" if answer[1].lower() == "kelvin" else f"{celsius:.1f} C")


if __name__ == "__main__":
    {"counter": counter, "sieve": sieve, "converter": converter}[sys.argv[1]](sys.stdin.read())
