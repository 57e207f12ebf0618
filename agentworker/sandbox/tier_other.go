//go:build !linux

package sandbox

import (
	"os"
	"syscall"

	"github.com/wilco/wilco/agentworker/sandbox/supervisor"
)

func landlockABI() int { return 0 }

func tiers(int) []supervisor.Tier { return []supervisor.Tier{supervisor.Unconfined} }

func guarantees(supervisor.Spec) []string { return nil }

func gaps(supervisor.Spec) []string {
	return append(unconfined("the sandbox needs Linux"), "A command's memory and number of processes are not limited.")
}

func executable() (string, error) { return os.Executable() }

func processAttributes(supervisor.Tier) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true}
}
