package owner

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// initialPIDNamespace is the inode that the kernel gives its first PID namespace.
const initialPIDNamespace = "4026531836"

func readSystem() (system, error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return system{}, err
	}
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return system{}, errors.New("/proc belongs to another PID namespace")
	}
	pids := namespace("pid")
	return system{
		place: place{
			host: machine(),
			boot: strings.TrimSpace(string(boot)),
			// A time namespace shifts the start times that /proc shows.
			namespace: pids + "." + namespace("time"),
		},
		wholeMachine: pids == initialPIDNamespace,
		uptime:       uptime,
		started:      started,
	}, nil
}

func machine() string {
	content, _ := os.ReadFile("/etc/machine-id")
	id := strings.TrimSpace(string(content))
	name, err := os.Hostname()
	if id == "" || err != nil {
		return ""
	}
	return hostID(id, name)
}

func namespace(kind string) string {
	link, _ := os.Readlink("/proc/self/ns/" + kind)
	return strings.Trim(strings.TrimPrefix(link, kind), ":[]")
}

func uptime() (time.Duration, error) {
	var info syscall.Sysinfo_t
	err := syscall.Sysinfo(&info)
	return time.Duration(info.Uptime) * time.Second, err
}

// started returns the clock ticks from boot to the start of a process.
func started(pid int) (string, error) {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		// With hidepid, /proc omits other users' processes, but a signal still finds them.
		if errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			return "", errNoProcess
		}
		return "", err
	}
	return parseStat(string(stat))
}

func parseStat(stat string) (string, error) {
	// The fields are counted from the end of the command's name, because that may contain spaces and brackets.
	const state, threads, startTime = 0, 17, 19
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= startTime {
		return "", errors.New("its stat file is too short")
	}
	// A process whose first thread has ended shows as a zombie while its other threads are still running.
	if fields[state] == "X" || fields[state] == "Z" && fields[threads] == "1" {
		return "", errNoProcess
	}
	return fields[startTime], nil
}
