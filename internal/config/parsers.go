package config

// Parsers check the values whose syntax belongs to another package. They are passed in because those packages
// import Docker's client or BuildKit, and this package must not. All of them are required.
type Parsers struct {
	CPUs, Memory, PIDs func(written string) (int64, error)

	User            func(written string) (string, error)
	StorageCategory func(written string) (string, error)
	BuildNetwork    func(written string) (string, error)
	ExtraHost       func(written string) (string, error)

	// BuildContext and SSH call resolve for each path in the value.
	BuildContext func(name, written string, resolve func(path string) string) (string, error)
	SSH          func(written string, resolve func(path string) string) (id string, paths []string, err error)
}
