# This is the first process of a sandbox's container. It runs the command each time that it is asked to, and stays when
# the command has ended, because Kubernetes deletes a container's files when its first process exits.
# Its arguments are the sandbox's ID, the timeout and the grace period in seconds, the stop signal, the setup, and then
# the command. Its variables have a prefix, since the command would inherit a changed one.

harness_id=$1 harness_timeout=$2 harness_grace=$3 harness_signal=$4 harness_setup=$5
shift 5
for harness_program in mkfifo sleep rm; do
	command -v $harness_program >/dev/null || { printf 'the image has no %s' $harness_program >/dev/termination-log; exit 127; }
done
trap : HUP INT QUIT TERM
mkfifo /.harness/start /.harness/report 2>/dev/null
exec 3<>/.harness/start 4<>/.harness/report 5>&2 2>/dev/null
# After a restart of the container, whatever the setup installed is gone.
rm -f /.harness/set-up
# The file is dated back, because some versions of find compare whole seconds. Without it, every repository counts as changed.
[ -e /.harness/started-before ] || touch -d "@$(($(date +%s) - 2))" /.harness/born
: >/.harness/started-before

count_memory_kills() {
	harness_kills=0
	for harness_file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
		[ -r $harness_file ] || continue
		while read -r harness_key harness_value; do
			[ "$harness_key" != oom_kill ] || harness_kills=$harness_value
		done <$harness_file
	done
}

while :; do
	read -r harness_run <&3 || continue
	rm -f /.harness/timed-out
	count_memory_kills
	harness_kills_before=$harness_kills
	echo "$harness_kills" >/.harness/kills-before

	[ "$harness_timeout" = 0 ] || (
		trap '' HUP INT QUIT TERM TSTP TTIN TTOU
		sleep "$harness_timeout" || exit
		: >/.harness/timed-out
		read -r harness_pid </.harness/pid && kill "-$harness_signal" "$harness_pid"
		sleep "$harness_grace"
		kill -9 -1
	) >/dev/null 3>&- 4>&- 5>&- &

	# The subshell keeps this shell's remarks about a killed command out of the log.
	(exec sh -c '
		echo $$ >/.harness/pid
		if [ -n "$1" ] && [ ! -e /.harness/set-up ]; then
			sh -ec "$1" </dev/null >&2 || { echo "The setup exited with code $?." >&2; exit 125; }
			: >/.harness/set-up
		fi
		shift
		exec "$@"' sh "$harness_setup" "$@" 2>&5 3>&- 4>&- 5>&-)
	harness_ending="$harness_run $?"

	[ ! -e /.harness/timed-out ] || harness_ending="$harness_ending timed-out"
	[ -z "$harness_setup" ] || [ -e /.harness/set-up ] || harness_ending="$harness_ending not-set-up"
	count_memory_kills
	[ "$harness_kills" = "$harness_kills_before" ] || harness_ending="$harness_ending out-of-memory"
	echo "$harness_ending" >/.harness/ended
	kill -9 -1
	echo "$harness_ending" >&4
	printf '\033^harness %s %s\033\\\n' "$harness_id" "$harness_ending"
	[ -t 1 ] || printf '\033^harness %s %s\033\\\n' "$harness_id" "$harness_ending" >&5
done
