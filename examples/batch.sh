#!/bin/sh
# Checks the answers in a CSV file, each under its question. Further arguments, such as
# --ray or --model NAME, go to the command.
set -eu
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

cat > "$folder/answers.csv" <<'ROWS'
id,question,answer
1,How do I keep milk fresh?,A fridge keeps milk cold. Milk stays fresh longer in a hot oven.
2,Why do people carry umbrellas?,An umbrella keeps the rain off.
ROWS

# Exit code 1 only means that something was flagged.
veraguard batch "$folder/answers.csv" "$folder/checked.jsonl" \
    --column answer --context-column question --action drop "$@" || [ $? -eq 1 ]

cat "$folder/checked.jsonl"
