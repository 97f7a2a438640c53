package pgtest

import "syscall"

// childAttributes has a child get a signal when this process dies.
func childAttributes(death syscall.Signal) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: death}
}
