package images

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/docker-harness/docker-harness/internal/base/lazy"
)

// order says whether one version is older or newer than another.
type order int

const (
	// orderUnknown means that the versions are equal, or that their order is not certain.
	orderUnknown order = iota
	orderOlder
	orderNewer
)

// dottedVersion is a version such as 1.2.0, v2.1-rc.3 or 1.2.0-gpu.
type dottedVersion struct {
	numbers *version.Version
	// digits are the numbers as they were written.
	digits []string
	// suffix is all that follows the numbers.
	suffix string
	// stage and count are set only for a pre-release. For 1.0-rc.3, they are "rc" and 3.
	stage string
	count int
}

var (
	// dotted is stricter than go-version, which reads the commit hash 3f2a1bc as a version above 1.10.
	dotted     = lazy.Regexp(`^v?(\d+(?:\.\d+)+)([-+].*)?$`)
	preRelease = lazy.Regexp(`^-(alpha|beta|rc|pre|preview)[.-]?(\d{0,9})$`)
	// dayFirstDate matches a date that is surely not a version, such as 31.01.2026 or 01.02.26:
	// it ends in a four-digit year, or starts with a zero.
	dayFirstDate = lazy.Regexp(`^(?:(?:(?:0?[1-9]|[12]\d|3[01])\.){1,2}(?:19|20)\d\d|0[1-9]\.\d+\.\d+)(?:\.|$)`)
	// shortDate is a date such as 15.11.26, which may also be a version.
	shortDate = lazy.Regexp(`^([1-9]|[12]\d|3[01])\.(0?[1-9]|[12]\d|3[01])\.([2-9]\d)$`)
)

// parseVersion returns nil for a version that has no order at all, such as a branch or a commit hash.
func parseVersion(written string) *dottedVersion {
	match := dotted().FindStringSubmatch(written)
	if match == nil || dayFirstDate().MatchString(match[1]) {
		return nil
	}
	numbers, err := version.NewVersion(match[1])
	if err != nil {
		return nil
	}
	v := &dottedVersion{numbers: numbers, digits: strings.Split(match[1], "."), suffix: match[2]}
	if pre := preRelease().FindStringSubmatch(strings.ToLower(v.suffix)); pre != nil {
		v.stage = pre[1]
		v.count, _ = strconv.Atoi(pre[2])
	}
	return v
}

func (v *dottedVersion) isRelease() bool    { return v != nil && v.suffix == "" }
func (v *dottedVersion) isPreRelease() bool { return v.stage != "" }

// compare returns the most likely order of two versions. It is for sorting, and is not certain enough for a removal.
func (v *dottedVersion) compare(other *dottedVersion) int {
	switch byNumbers := v.numbers.Compare(other.numbers); {
	case byNumbers != 0:
		return byNumbers
	case v.isPreRelease() && other.isPreRelease():
		return cmp.Or(strings.Compare(v.stage, other.stage), cmp.Compare(v.count, other.count))
	case v.isPreRelease():
		return -1
	case other.isPreRelease():
		return 1
	}
	return 0
}

// orderOf says whether an image's version is older or newer than the project's. A newer image is kept, so it is enough
// that it is probably newer. An older image is removed at once, so it has to be certainly older.
func orderOf(image, project string) order {
	own, current := parseVersion(image), parseVersion(project)
	switch {
	case own == nil || current == nil || datesDisagree(own, current):
		return orderUnknown
	case own.compare(current) > 0 && (!own.numbers.Equal(current.numbers) || own.isRelease() || own.isPreRelease()):
		return orderNewer
	case own.compare(current) < 0 && current.replaces(own):
		return orderOlder
	}
	return orderUnknown
}

// replaces reports whether v is certainly newer than a version that compare sorts before it.
func (v *dottedVersion) replaces(lower *dottedVersion) bool {
	if v.numbers.Equal(lower.numbers) {
		return v.isRelease() || v.isPreRelease() && v.followsPreRelease(lower)
	}
	// 2026.1 is a year and a month, which cannot be compared with 3.0.
	// And 1.05 may be meant as a decimal fraction, which is less than 1.1.
	if v.startsWithYear() != lower.startsWithYear() || v.mayBeFraction(lower) {
		return false
	}
	// A suffix that is not a pre-release may name a variant, such as -gpu, or count the commits since a tag.
	return v.suffix == lower.suffix || lower.isPreRelease() && (v.isRelease() || v.isPreRelease())
}

func (v *dottedVersion) followsPreRelease(lower *dottedVersion) bool {
	if v.stage != lower.stage {
		usual := []string{"alpha", "beta", "rc"}
		return slices.Contains(usual, v.stage) && slices.Contains(usual, lower.stage)
	}
	// Semantic versioning compares rc9 and rc10 as text, and so puts them the other way round.
	own, err := version.NewVersion("0" + v.suffix)
	other, otherErr := version.NewVersion("0" + lower.suffix)
	return err == nil && otherErr == nil && own.GreaterThan(other)
}

func (v *dottedVersion) startsWithYear() bool { return len(v.digits[0]) >= 4 }

func (v *dottedVersion) mayBeFraction(lower *dottedVersion) bool {
	padded := len(v.digits[1]) > 1 && v.digits[1][0] == '0'
	return padded && v.digits[0] == lower.digits[0] && v.digits[1] < lower.digits[1]
}

// datesDisagree reports whether both versions could be dates that end in the year, such as 15.11.26,
// and would have a different order as dates than as versions.
func datesDisagree(a, b *dottedVersion) bool {
	if !shortDate().MatchString(strings.Join(a.digits, ".")) || !shortDate().MatchString(strings.Join(b.digits, ".")) {
		return false
	}
	const december = 12
	x, y := a.numbers.Segments(), b.numbers.Segments()
	// The date may be month first or day first.
	for _, position := range []struct{ month, day int }{{0, 1}, {1, 0}} {
		month, day := position.month, position.day
		asDates := cmp.Or(cmp.Compare(x[2], y[2]), cmp.Compare(x[month], y[month]), cmp.Compare(x[day], y[day]))
		if x[month] <= december && y[month] <= december && asDates != a.numbers.Compare(b.numbers) {
			return true
		}
	}
	return false
}
