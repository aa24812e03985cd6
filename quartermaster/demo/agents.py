"""The demo's agents. Each is an ordinary program: request on stdin, result on stdout."""

import difflib
import os
import re
import shlex
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path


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


def pricer(request: str) -> None:
    """Raise the prices by the request's percentage. It forgets to round them until it is told to."""
    prices = Path("prices.txt")
    pairs = [(name, float(price)) for name, price in map(str.split, prices.read_text().splitlines())]
    if "whole cents" in request:
        prices.write_text("".join(f"{name} {price:.2f}\n" for name, price in pairs))
        print("Rounded the prices to cents")
    else:
        factor = 1 + float(re.findall(r"(\d+)%", request)[0]) / 100
        prices.write_text("".join(f"{name} {price * factor}\n" for name, price in pairs))
        print(f"Raised {len(pairs)} prices")


def speller(request: str) -> None:
    """Correct the file that the request names, against the words in `words.txt`."""
    path, known = Path(request.split()[-1]), Path("words.txt").read_text().split()
    text, corrected = path.read_text(), []
    for word in re.findall(r"\w+", text):
        if word.lower() not in known:
            (nearest,) = difflib.get_close_matches(word.lower(), known, n=1)
            corrected.append(nearest.capitalize() if word.istitle() else nearest)
            text = text.replace(word, corrected[-1])
    path.write_text(text)
    print(f"Corrected {' and '.join(corrected)}")


def printer(request: str) -> None:
    """Write the file that the request names, from the welcome and the prices."""
    rows = [f"{name:.<12}${price}\n" for name, price in map(str.split, Path("prices.txt").read_text().splitlines())]
    Path(request.split()[1]).write_text(Path("welcome.txt").read_text() + "".join(rows))
    print(f"Printed {len(rows)} items")


def critic(request: str) -> None:
    """Reject a change if its checkout has a price with a fraction of a cent, and approve any other."""
    for name, price in map(str.split, Path("prices.txt").read_text().splitlines()):
        if len(price.partition(".")[2]) > 2:
            print(f"reject {name} costs {price}. Round to whole cents.")
            return
    print("approve")


def settings_for(nick: str) -> dict[str, str]:
    """Return the settings with which a home runs one of these agents."""
    command = shlex.join([sys.executable, "-P", "-m", "quartermaster.demo.agents", nick])
    return {"runtime": "command", "command": command, "dir": "."}


if __name__ == "__main__":
    agents = (counter, sieve, converter, pricer, speller, printer, critic)
    {agent.__name__: agent for agent in agents}[sys.argv[1]](sys.stdin.read())
