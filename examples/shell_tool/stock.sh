#!/bin/sh
# Standard output is the result. On a failure, standard error is what the model reads.
case "$1" in
  lantern) echo "lantern: 37 in stock" ;;
  rope) echo "rope: 112 in stock" ;;
  *) echo "there is no such item; we keep lantern and rope" >&2; exit 1 ;;
esac
