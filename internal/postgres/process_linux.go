package postgres

import "syscall"

// processAttributes make the server stop when we die, and keep the terminal's
// Ctrl-C from reaching it before we have finished with it.
func processAttributes(account *syscall.Credential) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: account, Pdeathsig: syscall.SIGINT, Setpgid: true}
}
