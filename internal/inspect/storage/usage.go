package storage

import (
	"cmp"
	"slices"
)

// Usage is the size of one category.
type Usage struct {
	Category     Category
	Cleanability Cleanability
	// Bytes is nil if it is not known.
	Bytes          *int64 `json:",omitempty"`
	CleanableBytes *int64 `json:",omitempty"`
	// Items are the largest things in the category.
	Items []Item
	// Partial is true if the category may be larger than Bytes.
	Partial    bool
	Unreadable int `json:",omitempty"`
	// Command is the command that frees CleanableBytes.
	Command string `json:",omitempty"`
}

// Item is something in a category, with its size.
type Item struct {
	Name  string
	Bytes int64
}

const maxItems = 8

// Largest returns the few largest items, and the total size of all. It reorders its argument.
func Largest(items []Item) (largest []Item, total int64) {
	for _, item := range items {
		total += item.Bytes
	}
	items = slices.DeleteFunc(items, func(item Item) bool { return item.Bytes == 0 })
	slices.SortFunc(items, func(a, b Item) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name))
	})
	// The result is never nil, so that it is [] in JSON.
	return append([]Item{}, items[:min(len(items), maxItems)]...), total
}

// usages adds up the files of each category. A file with several hard links is counted once.
func (s *Scan) usages(cleanable []Outcome) []Usage {
	sizes := map[Category]map[string]int64{}
	for _, category := range Categories() {
		sizes[category] = map[string]int64{}
	}
	counted := map[inode]bool{}
	for f, where := range s.tree.all {
		if f.links > 1 && f.kind != directory {
			if counted[f.inode] {
				continue
			}
			counted[f.inode] = true
		}
		if f.bytes > 0 {
			sizes[where.category][where.item] += f.bytes
		}
	}
	var all []Usage
	for _, category := range Categories() {
		var items []Item
		for name, bytes := range sizes[category] {
			items = append(items, Item{name, bytes})
		}
		largest, total := Largest(items)
		usage := Usage{
			Category: category, Cleanability: category.Cleanability(), Bytes: &total, CleanableBytes: new(int64(0)),
			Items: largest, Partial: s.Partial(), Unreadable: s.Unreadable,
		}
		if i := slices.IndexFunc(cleanable, func(o Outcome) bool { return o.Category == category }); i >= 0 {
			usage.CleanableBytes = &cleanable[i].FreedBytes
		}
		all = append(all, usage)
	}
	return all
}
