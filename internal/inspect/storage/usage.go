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
	// Items are the largest.
	Items      []Item
	Partial    bool
	Unreadable int `json:",omitempty"`
	// Command frees CleanableBytes.
	Command string `json:",omitempty"`
}

// Item is something in a category, with its size.
type Item struct {
	Name  string
	Bytes int64
}

// Largest returns the eight largest items, and the sum of all.
func Largest(items []Item) (largest []Item, total int64) {
	for _, item := range items {
		total += item.Bytes
	}
	items = slices.DeleteFunc(items, func(item Item) bool { return item.Bytes == 0 })
	slices.SortFunc(items, func(a, b Item) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Name, b.Name)) })
	return append([]Item{}, items[:min(len(items), 8)]...), total
}

// Usage sums the scan by category. cleanable is what a clean would free, by category.
func (s *Scan) Usage(cleanable []Outcome) []Usage {
	sizes := map[Category]map[string]int64{}
	for _, category := range Categories() {
		sizes[category] = map[string]int64{}
	}
	counted := map[inode]bool{}
	for f, spot := range s.tree.all {
		if f.links > 1 && f.kind != directory {
			if counted[f.inode] {
				continue
			}
			counted[f.inode] = true
		}
		if f.bytes > 0 {
			sizes[spot.category][spot.item] += f.bytes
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
