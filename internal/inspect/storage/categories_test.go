package storage

import (
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestParseCleanable(t *testing.T) {
	categories, err := ParseCleanable(nil)
	assert.NilError(t, err)
	assert.DeepEqual(t, categories, []Category{Logs, Scratch, PackageStores, BuildCaches})

	categories, err = ParseCleanable([]string{" Trash", "logs"})
	assert.NilError(t, err)
	assert.DeepEqual(t, categories, []Category{Trash, Logs})

	_, err = ParseCleanable([]string{"logs", "scrach"})
	assert.Error(t, err, `unknown category "scrach": the nearest is "scratch"`)
	for _, name := range []string{"workspace", "repositories", "conversations", "state", "other"} {
		_, err = ParseCleanable([]string{name})
		assert.Check(t, is.ErrorContains(err, name+" are never removed"))
	}
}

func TestEachCategoryThatMustBeNamedSaysWhatIsLost(t *testing.T) {
	for _, category := range Categories() {
		assert.Check(t, is.Equal(category.Loss() != "", category.Cleanability() == Confirm), category)
	}
}
