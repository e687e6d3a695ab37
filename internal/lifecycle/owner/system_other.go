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
	// Clones of a Windows machine share their ID, so the host name is added. On macOS it is left out,
	// because it changes when the machine joins another network.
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
