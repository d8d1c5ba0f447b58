#!/bin/sh
# Double-click this to talk with the model in a browser. Only this Mac can reach the page.
cd "$(dirname "$0")" || exit
echo "Leave this window open while you use the page. Close it to stop."
./ullm serve @MODEL@ --port 0 2>&1 | while read -r line; do
  printf '%s\n' "$line"
  case $line in
    "Listening on "*)
      address=${line#Listening on }
      open "${address%% *}"
      ;;
  esac
done
