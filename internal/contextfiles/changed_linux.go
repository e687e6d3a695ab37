package contextfiles

import (
	"io/fs"
	"syscall"
)

// changeTime moves at each write, even when a program such as "cp -p" puts the old modification time back.
func changeTime(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctim.Nano() }
