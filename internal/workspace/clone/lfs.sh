# A small stand-in for the filter of Git LFS, written by docker harness. It never uses the network.
# If Git LFS is installed and set up, git runs that instead.
set -e
own=$(git rev-parse --git-common-dir)/lfs
storage=$(git config lfs.storage || echo "$own")
object() { echo "objects/$(echo "$id" | cut -c 1-2)/$(echo "$id" | cut -c 3-4)/$id"; }

mkdir -p "$storage/tmp"
input=$storage/tmp/$$
trap 'rm -f "$input"' EXIT
cat >"$input"
size=$(($(wc -c <"$input")))
id=
[ "$size" -ge 1024 ] || id=$(sed -n 's/^oid sha256:\([0-9a-f]\{64\}\)$/\1/p' "$input")

if [ "$1" = smudge ] && [ -n "$id" ] && [ -f "$own/$(object)" ]; then
  cat "$own/$(object)"
elif [ "$1" = smudge ] || [ -n "$id" ] || [ "$size" = 0 ]; then
  cat "$input"
else
  id=$(sha256sum <"$input")
  id=${id%% *}
  file=$(object)
  if [ ! -f "$own/$file" ]; then
    mkdir -p "$storage/${file%/*}"
    mv "$input" "$storage/$file"
  fi
  printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %s\n' "$id" "$size"
fi
