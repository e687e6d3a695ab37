# Runs read.sh, which is in HARNESS_READ, on its arguments and on every repository in the directory HARNESS_CHECKOUT.
command -v git >/dev/null || exit 127
# A program that is missing in a pipe would make work look as if it were not there.
for program in cat cp find grep head ls mkdir rm sed sort stat tail touch wc xargs; do
  command -v $program >/dev/null || { echo "the image has no $program" >&2 && exit 1; }
done
export TMPDIR="$HARNESS_SCRATCH"
sh -c "$HARNESS_READ" sh "$@" || exit
if [ -n "$HARNESS_CHECKOUT" ]; then
  set --
  while read -r _ mount; do
    case $mount in "$HARNESS_CHECKOUT"/*) set -- "$@" -path "$mount" -prune -o ;; esac
  done <<END
$HARNESS_MOUNTS
END
  find "$HARNESS_CHECKOUT" "$@" \( -name .git -o -type d -name '*.git' -exec test -d '{}/objects' \; \) -prune \
    -exec sh -c "$HARNESS_READ" sh '{}' + || exit
fi
printf 'done\0'
