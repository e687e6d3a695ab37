//go:build !linux

package owner

import (
	"errors"
	"os"
	"runtime"
	"strconv"

	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/process"
)

// readSystem needs no boot ID: macOS and Windows record a process's start once, as a date.
func readSystem() (system, error) {
	id, err := host.HostID()
	if err != nil {
		return system{}, err
	}
	// Windows clones share their ID, so the name is added. A Mac's name changes with its network.
	var name string
	if runtime.GOOS == "windows" {
		if name, err = os.Hostname(); err != nil {
			return system{}, err
		}
	}
	return system{place: place{host: hostID(id, name)}, started: started}, nil
}

func started(pid int) (string, error) {
	p, err := process.NewProcess(int32(pid))
	if errors.Is(err, process.ErrorProcessNotRunning) {
		return "", errNoProcess
	}
	if err != nil {
		return "", err
	}
	milliseconds, err := p.CreateTime()
	return strconv.FormatInt(milliseconds, 10), err
}
