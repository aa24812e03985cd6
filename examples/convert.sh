#!/bin/sh
# An agent that converts Fahrenheit, and asks into what:
#   qm agent add converter --command examples/convert.sh
#   qm delegate converter 451
thread=$(cat)
printf '%s\n' "$thread" | head -n 1 | grep -Eq '^-?[0-9]' || { echo "Begin with a number." >&2; exit 1; }
case "$thread" in
    *"answer: "[Cc]*) offset=0 ;;
    *"answer: "[Kk]*) offset=273.15 ;;
    *) exec coop reply "$COOP_TAG" blocked "to Celsius or to Kelvin?" ;;
esac
printf '%s\n' "$thread" | awk -v offset="$offset" 'NR == 1 { printf "%.1f\n", ($1 - 32) / 1.8 + offset }'
