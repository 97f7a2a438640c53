//go:build !linux

package pgtest

import "syscall"

// childAttributes has no signal for this process's death. A server stops by itself once its TempDir has gone.
func childAttributes(syscall.Signal) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
