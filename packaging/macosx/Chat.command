#!/bin/sh
# Double-click this to talk with the model.
cd "$(dirname "$0")" || exit
exec ./ullm chat @MODEL@
