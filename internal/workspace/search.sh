# Runs read.sh, which is in HARNESS_READ, on its arguments and on every repository in the directory HARNESS_CHECKOUT.
command -v git >/dev/null || exit 127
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
