package footprint

import (
	"github.com/docker-harness/docker-harness/internal/inspect/storage"
)

// tally gathers one category.
type tally struct {
	items      []storage.Item
	freeable   int64
	unreadable int
}

func (t *tally) add(name string, bytes int64, goes bool) {
	t.items = append(t.items, storage.Item{Name: name, Bytes: bytes})
	if goes {
		t.freeable += bytes
	}
}

// usage closes the tally. command frees it, and is empty for a category that nothing frees.
func (t *tally) usage(category storage.Category, command string) storage.Usage {
	u := storage.Usage{Category: category, Cleanability: storage.Safe, Command: command, Partial: t.unreadable > 0, Unreadable: t.unreadable}
	if command == "" {
		u.Cleanability = storage.None
	}
	known := len(t.items) > 0 || t.unreadable == 0
	largest, total := storage.Largest(t.items)
	if u.Items = largest; known {
		u.Bytes, u.CleanableBytes = &total, &t.freeable
	}
	return u
}
