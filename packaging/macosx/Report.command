#!/bin/sh
# Double-click this to test and time this Mac. Nothing is sent anywhere.
cd "$(dirname "$0")" || exit
# This folder may be on a disc.
report="$HOME/Desktop/ullm report $(date '+%Y-%m-%d %H.%M.%S').txt"
echo "This takes up to three minutes. Please leave the Mac alone meanwhile."
./ullm report @MODEL@ | tee "$report"
if [ -s "$report" ]; then echo "Saved as $report"; fi
