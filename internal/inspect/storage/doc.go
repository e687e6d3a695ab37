// Package storage finds out what fills the disk inside a sandbox, and removes caches and temporary files.
//
// A Scanner lists the sandbox's files. Each file gets a Category from the deepest "place" above it. A place is a
// path with a known purpose, such as /tmp or ~/.npm. A Plan is the files that the Rules allow to be removed,
// and Scanner.Clean checks the plan again and removes them. Whatever a process works in, or the workspace links to,
// is "needed" and stays.
package storage
