package workspace

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/docker-harness/docker-harness/internal/base/statedir"
	"github.com/docker-harness/docker-harness/internal/base/units"
	"github.com/docker-harness/docker-harness/internal/workspace/git"
	"github.com/docker-harness/docker-harness/sandbox"
)

const (
	savedFormat  = 1
	savedSuffix  = ".zip"
	manifestFile = "work.json"
	// SavedPeriod is how long saved work stays before a prune may remove it.
	SavedPeriod = 90 * units.Day
)

// Store is the directory of saved work. It has a zip file for each repository of each sandbox.
type Store struct{ Dir string }

// DefaultStore is in the user's state directory.
func DefaultStore() Store { return Store{Dir: statedir.Path("work")} }

// manifest is the content of manifestFile.
type manifest struct {
	Format int
	capture
}

// Saved is the saved work of one repository.
type Saved struct {
	sandbox.Work

	// Key identifies it in the store.
	Key   string
	Bytes int64

	capture capture
	path    string
}

// put saves a capture. Saving the same work again replaces the file, so two removals at once leave one copy.
func (st Store) put(c *capture) error {
	if st.Dir == "" {
		return errors.New("there is no home directory to save it in; set XDG_STATE_HOME")
	}
	stored := manifest{Format: savedFormat, capture: *c}
	stored.State, stored.SavedAt, stored.Repository = sandbox.WorkSaved, time.Now().UTC(), ""
	key := fmt.Sprintf("%.12s-%.6x", c.ID, sha256.Sum256([]byte(c.Path+"\x00"+strings.Join(c.commits(), " "))))
	err := writeDurably(filepath.Join(st.Dir, key+savedSuffix), 0o700, func(to io.Writer) error {
		archive := zip.NewWriter(to)
		entry, err := archive.Create(manifestFile)
		if err != nil {
			return err
		}
		if err := json.NewEncoder(entry).Encode(stored); err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(c.files)) {
			if err := addToZip(archive, name, c.files[name]); err != nil {
				return err
			}
		}
		return archive.Close()
	})
	// The name of the temporary file would say nothing to the user.
	if failed, isAboutAFile := errors.AsType[*fs.PathError](err); isAboutAFile {
		return fmt.Errorf("%s cannot be written (%w). Fix that or set XDG_STATE_HOME, and remove it again", st.Dir, failed.Err)
	}
	if err == nil {
		c.Work = stored.Work
	}
	return err
}

func addToZip(archive *zip.Writer, name string, open func() (io.ReadCloser, error)) error {
	header := &zip.FileHeader{Name: name, Method: zip.Store}
	if name == patchFile {
		header.Method = zip.Deflate
	}
	entry, err := archive.CreateHeader(header)
	if err != nil {
		return err
	}
	content, err := open()
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(entry, content)
	return err
}

// List returns all the saved work, newest first. Its error names the files that it cannot read, which nothing removes.
func (st Store) List() ([]Saved, error) {
	if st.Dir == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(st.Dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	var all []Saved
	for _, entry := range entries {
		key, isWork := strings.CutSuffix(entry.Name(), savedSuffix)
		if !isWork {
			continue
		}
		saved := Saved{Key: key, path: filepath.Join(st.Dir, entry.Name())}
		if readErr := saved.readManifest(); readErr == nil {
			all = append(all, saved)
		} else if !errors.Is(readErr, fs.ErrNotExist) {
			err = errors.Join(err, fmt.Errorf("the saved work in %s cannot be read, and is kept: %w", saved.path, readErr))
		}
	}
	slices.SortStableFunc(all, func(a, b Saved) int { return b.SavedAt.Compare(a.SavedAt) })
	return all, err
}

func (s *Saved) readManifest() error {
	archive, err := zip.OpenReader(s.path)
	if err != nil {
		return err
	}
	defer archive.Close()
	content, err := fs.ReadFile(archive, manifestFile)
	if err != nil {
		return fmt.Errorf("it has no %s", manifestFile)
	}
	var stored manifest
	switch err := json.Unmarshal(content, &stored); {
	case stored.Format != savedFormat && (err == nil || stored.Format != 0):
		return errors.New("a later release wrote it")
	case err != nil:
		return err
	case len(stored.Tips) == 0 || !strings.HasPrefix(stored.Stem, git.BranchPrefix) || stored.SavedAt.IsZero(),
		stored.Base != "" && !git.ObjectID().MatchString(stored.Base),
		slices.ContainsFunc(stored.Tips, func(t tip) bool { return !git.ObjectID().MatchString(t.Commit) }):
		return fmt.Errorf("its %s is incomplete", manifestFile)
	}
	s.Work, s.capture = stored.Work, stored.capture
	for _, file := range archive.File {
		s.Bytes += int64(file.CompressedSize64)
	}
	return nil
}

// open calls use with the work and its files.
func (s Saved) open(use func(*capture) error) error {
	archive, err := zip.OpenReader(s.path)
	if err != nil {
		return err
	}
	defer archive.Close()
	c := s.capture
	c.files = map[string]func() (io.ReadCloser, error){}
	for _, file := range archive.File {
		if fileName().MatchString(file.Name) {
			c.files[file.Name] = file.Open
		}
	}
	return use(&c)
}

// Expired reports whether a prune may remove the work.
func (s Saved) Expired(now time.Time) bool { return now.Sub(s.SavedAt) > SavedPeriod }

// Remove deletes the work. It is no error if it is already gone.
func (s Saved) Remove() error {
	if err := os.Remove(s.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Sweep removes what killed commands have left: temporary repositories, and saves whose sandboxes were not removed.
func (st Store) Sweep() {
	git.SweepTemporary()
	entries, _ := os.ReadDir(st.Dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasSuffix(entry.Name(), partSuffix) && time.Since(info.ModTime()) > units.Day {
			_ = os.Remove(filepath.Join(st.Dir, entry.Name()))
		}
	}
}
