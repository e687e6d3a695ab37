package probe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/docker-harness/docker-harness/internal/backend/docker/engine"
	"github.com/docker-harness/docker-harness/internal/base/lazy"
	"github.com/docker-harness/docker-harness/internal/base/text"
	"github.com/docker-harness/docker-harness/internal/base/units"
)

// HostDisk is the file system that holds an engine's virtual disk. That disk is a file which grows as it is filled,
// so the host can run out of space while the engine still reports plenty.
type HostDisk struct {
	// Dir is the directory that was measured.
	Dir         string
	Total, Free int64
	// Err is why the figures are not known.
	Err error
}

// machine is the client's machine. It is a type so that the tests can play macOS, Windows and WSL2.
type machine struct {
	os     string
	getenv func(string) string
	mounts func(ctx context.Context, all bool) ([]disk.PartitionStat, error)
}

func thisMachine() machine {
	return machine{os: runtime.GOOS, getenv: os.Getenv, mounts: disk.PartitionsWithContext}
}

// hostDisk returns nil if the engine's disk is not known to be a virtual one.
func (m machine) hostDisk(endpoint string, host engine.Host) *HostDisk {
	if !host.DockerDesktop() && !host.WSL2() {
		return nil
	}
	dir, err := m.virtualDiskDir(endpoint, host)
	if err != nil {
		return &HostDisk{Err: err}
	}
	usage, err := disk.Usage(dir)
	if err != nil {
		return &HostDisk{Err: fmt.Errorf("measuring %s: %w", dir, err)}
	}
	return &HostDisk{Dir: dir, Total: int64(usage.Total), Free: int64(usage.Free)}
}

// virtualDiskDir returns a directory on the file system that holds the engine's virtual disk.
func (m machine) virtualDiskDir(endpoint string, host engine.Host) (string, error) {
	switch {
	case !strings.HasPrefix(endpoint, "unix://") && !strings.HasPrefix(endpoint, "npipe://"):
		return "", errors.New("the engine may be on another machine")
	case m.os == "linux" && host.WSL2():
		return m.onlyWindowsDrive()
	case host.DockerDesktop():
		return m.desktopDataDir(host)
	}
	return "", errors.New("the place of the engine's virtual disk cannot be read from here")
}

// driveMount matches where WSL2 mounts a Windows drive, such as /mnt/c. The directory above it is a setting.
var driveMount = lazy.Regexp(`^(/[^/]+)?/[a-z]$`)

// onlyWindowsDrive does not guess between several drives, because a wrong figure could make a run be refused.
// Only Windows knows which of them has the virtual disk.
func (m machine) onlyWindowsDrive() (string, error) {
	mounts, err := m.mounts(context.Background(), true)
	if err != nil {
		return "", fmt.Errorf("listing the Windows drives: %w", err)
	}
	var drives []string
	for _, mount := range mounts {
		shared := slices.Contains([]string{"9p", "drvfs", "virtiofs"}, mount.Fstype)
		if shared && driveMount().MatchString(mount.Mountpoint) && !slices.Contains(drives, mount.Mountpoint) {
			drives = append(drives, mount.Mountpoint)
		}
	}
	switch len(drives) {
	case 0:
		return "", errors.New("no Windows drive is mounted here")
	case 1:
		return drives[0], nil
	}
	for i, drive := range drives {
		if usage, err := disk.Usage(drive); err == nil {
			drives[i] = fmt.Sprintf("%s (%s free)", drive, units.Memory(int64(usage.Free)))
		}
	}
	return "", fmt.Errorf("the virtual disk may be on any of %s", text.ShortList(drives))
}

// desktopSettings are the settings of Docker Desktop that move its virtual disk.
type desktopSettings struct {
	DataFolder         string `json:"DataFolder"`
	CustomWslDistroDir string `json:"CustomWslDistroDir"`
}

func (m machine) desktopDataDir(host engine.Host) (string, error) {
	home := m.getenv("HOME")
	settingsDir := filepath.Join(home, ".docker", "desktop")
	usual := filepath.Join(settingsDir, "vms", "0", "data")
	switch m.os {
	case "darwin":
		settingsDir = filepath.Join(home, "Library", "Group Containers", "group.com.docker")
		usual = filepath.Join(home, "Library", "Containers", "com.docker.docker", "Data", "vms", "0", "data")
	case "windows":
		settingsDir = filepath.Join(m.getenv("APPDATA"), "Docker")
		usual = filepath.Join(m.getenv("ProgramData"), "DockerDesktop", "vm-data")
	}
	settings, err := readDesktopSettings(settingsDir)
	if err != nil {
		return "", fmt.Errorf("reading Docker Desktop's settings: %w", err)
	}
	if host.WSL2() {
		return cmp.Or(settings.CustomWslDistroDir, filepath.Join(m.getenv("LOCALAPPDATA"), "Docker", "wsl")), nil
	}
	return cmp.Or(settings.DataFolder, usual), nil
}

// readDesktopSettings also reads the file of older releases, whose keys differ only in their case.
func readDesktopSettings(dir string) (settings desktopSettings, err error) {
	content, err := os.ReadFile(filepath.Join(dir, "settings-store.json"))
	if errors.Is(err, fs.ErrNotExist) {
		content, err = os.ReadFile(filepath.Join(dir, "settings.json"))
	}
	if err == nil {
		err = json.Unmarshal(content, &settings)
	}
	return settings, err
}
