package units

import (
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func checkParser[T comparable](t *testing.T, parse func(string) (T, error), good map[string]T, bad map[string]string) {
	t.Helper()
	for typed, want := range good {
		got, err := parse(typed)
		assert.Check(t, err, typed)
		assert.Check(t, is.Equal(got, want), typed)
	}
	for typed, cause := range bad {
		_, err := parse(typed)
		assert.Check(t, is.ErrorContains(err, cause), typed)
	}
}

func TestParseDuration(t *testing.T) {
	checkParser(t, ParseDuration,
		map[string]time.Duration{
			"0": 0, "90s": 90 * time.Second, "1.5h": 90 * time.Minute, "7d": 7 * Day,
			" 1h 30m ": 90 * time.Minute, "24H": Day, "1\u00a0d": Day,
		},
		map[string]string{
			"": "empty", "30": "no unit", "1,5h": "comma", "-1h": "negative",
			"1M": "not a duration", "1h30": "not a duration", "999999d": "too large",
		})
}

func TestParseMemory(t *testing.T) {
	checkParser(t, ParseMemory,
		map[string]int64{
			"4g": 4 << 30, "4GB": 4 << 30, "4GiB": 4 << 30, "4Gi": 4 << 30, "4 gb": 4 << 30,
			"1.5g": 3 << 29, "512m": 512 << 20, "9b": 9,
		},
		map[string]string{"4": "no unit", "1,5g": "comma", "4gigs": "not a size", "-1": "negative", "99999999t": "too large"})
}

func TestParseCPUs(t *testing.T) {
	checkParser(t, ParseCPUs,
		map[string]int64{"2": 2e9, "0.5": 5e8, ".5": 5e8, "1500m": 15e8, "0.3": 3e8},
		map[string]string{"0,5": "comma", "two": "not a number", "NaN": "not a number", "1e3": "not a number"})
}

func TestParseCount(t *testing.T) {
	checkParser(t, ParseCount,
		map[string]int64{"0": 0, " 2048 ": 2048},
		map[string]string{"": "not a whole number", "-1": "not a whole number", "1.5": "not a whole number", "2147483648": "too large"})
}

func TestAgeRoundsDown(t *testing.T) {
	for age, want := range map[time.Duration]string{
		-time.Minute: "0s", 59 * time.Second: "59s", 119 * time.Second: "1m", 47 * time.Hour: "47h", 71 * time.Hour: "2d",
	} {
		assert.Check(t, is.Equal(Age(age), want))
	}
	assert.Equal(t, Ago(time.Unix(0, 0), time.Unix(90, 0)), "1m ago")
}

func TestQuantitiesAreWrittenAsDockerDoes(t *testing.T) {
	assert.Equal(t, Duration(Day), "24h")
	assert.Equal(t, Duration(7*Day), "7d")
	assert.Equal(t, Duration(time.Hour+1500*time.Millisecond), "1h1.5s")
	assert.Equal(t, Memory(3<<29), "1.5GiB")
	assert.Equal(t, Disk(1_500_000), "1.5MB")
	assert.Equal(t, CPUs(NanoPerCPU/4), "0.25")
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1h30m", "1.5d", "4GiB", "1500m", "0", "1,5", "0.001s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		for _, parse := range []func(string) (int64, error){ParseMemory, ParseCPUs, ParseCount} {
			n, _ := parse(typed)
			assert.Assert(t, n >= 0)
		}
		if d, err := ParseDuration(typed); err == nil {
			again, err := ParseDuration(Duration(d))
			assert.NilError(t, err)
			assert.Assert(t, d >= 0 && (again-d).Abs() <= d>>40, "%v became %v", d, again)
		}
	})
}
